"""The services that a cab needs at boot and between games (docs/protocol.md)."""
import time

from nets import ADVERTISE, DELIVERY, SETTING, dotted
from session import Cab, Session, now


class Delivery:
    def __init__(self, cab: Cab) -> None:
        self.cab, self.serving, self.said_at = cab, cab.options.delivery == "server", 0.0
        self.done = self.serving

    def poll(self) -> None:
        if self.serving and now() - self.said_at > 2:
            self.said_at = now()
            self.cab.say(DELIVERY, "AdvocateDelivery", {"_address": self.cab.net.address})
        for _, body in self.cab.hear(DELIVERY, "AdvocateDelivery"):
            if not self.serving:
                self.cab.report["delivery_server"], self.done = dotted(body["_address"]), True
            elif body["_address"] != self.cab.net.address:
                self.cab.fault(f"duplicate delivery server {dotted(body['_address'])}")


class SettingHost:
    done = True

    def __init__(self, cab: Cab) -> None:
        self.cab, self.sessions, self.said_at = cab, [], 0.0
        cab.report["setting_requests"] = 0

    def poll(self) -> None:
        if stream := self.cab.net.accept(SETTING):
            self.sessions.append(Session(self.cab, stream))
        if now() - self.said_at >= 3:
            self.said_at = now()
            self.cab.say(SETTING, "SettingHostAddress", {"_address": self.cab.net.address, "_group": 0})
        for _, body in self.cab.hear(SETTING, "SettingHostAddress"):
            if body["_group"] == 0 and body["_address"] != self.cab.net.address:
                self.cab.fault(f"duplicate setting host {dotted(body['_address'])}")
        data = {"_valid": True, "_dummy": 0, "_isEventMode": self.cab.options.event_mode,
                "_eventModeMusicCount": 3, "_memberNumber": 0}
        for session in self.sessions:
            for _ in [name for name, _ in session.poll() if name == "SettingRequest"]:
                self.cab.report["setting_requests"] += 1
                session.send("SettingResponse", {"_data": data, "_group": 0})


class SettingChild:
    def __init__(self, cab: Cab) -> None:
        self.cab, self.stream, self.session, self.done = cab, None, None, False

    def poll(self) -> None:
        for _, body in self.cab.hear(SETTING, "SettingHostAddress"):
            if not self.stream and body["_group"] == 0:
                self.stream = self.cab.net.connect(body["_address"], SETTING)
        if self.stream and not self.session and self.stream.connected():
            self.session = Session(self.cab, self.stream)
            self.session.send("SettingRequest", {"_group": 0})
        for name, body in self.session.poll() if self.session else []:
            if name == "SettingResponse" and body["_group"] == 0 and body["_data"]["_valid"]:
                self.cab.report["setting"], self.done = body["_data"], True
                if not 0 <= body["_data"]["_eventModeMusicCount"] <= 3:
                    self.cab.fault("_eventModeMusicCount is an index from 0 to 3")
        if self.session and self.session.ended:
            self.cab.fault(f"setting session ended: {self.session.ended}")


class Advertise:
    """One round of kind Advertise."""

    def __init__(self, cab: Cab) -> None:
        self.cab, self.phase, self.due, self.done = cab, "wait", now() + cab.options.advertise, False
        self.me = {"_ipAddress": cab.net.address, "_group": 0, "_kind": 1}
        self.peers: dict[int, int] = {}

    def poll(self) -> None:
        for name, body in self.cab.hear(ADVERTISE, "AdvertiseRequest", "AdvertiseResponse", "AdvertiseGo"):
            peer = body["_ipAddress"]
            if peer == self.cab.net.address or (body["_group"], body["_kind"]) != (0, 1):
                continue
            if name == "AdvertiseRequest" and self.phase == "wait":
                self.cab.say(ADVERTISE, "AdvertiseResponse", self.me, peer)
            elif name == "AdvertiseResponse" and self.phase == "collect":
                self.peers.setdefault(peer, int((now() - self.due + 1) * 1e6))
            elif name == "AdvertiseGo" and self.phase != "ready":
                self.peers, self.phase = {peer: body["_myUsec"]}, "ready"
                self.due = now() + (body["_maxUsec"] - body["_myUsec"]) / 2e6
        if self.done or now() < self.due:
            return
        if self.phase == "wait":
            self.phase, self.due = "collect", now() + 1
            self.cab.say(ADVERTISE, "AdvertiseRequest", self.me)
        elif self.phase == "collect":
            longest = max(self.peers.values(), default=0)
            for peer, usec in self.peers.items():
                self.cab.say(ADVERTISE, "AdvertiseGo", self.me | {"_maxUsec": longest, "_myUsec": usec}, peer)
            self.phase, self.due = "ready", now() + longest / 2e6
        else:
            self.done = True
            self.cab.report["advertise"] = {"go": time.time(), "peers": [dotted(peer) for peer in self.peers]}
