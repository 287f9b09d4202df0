"""The party host, and a client with scripted players (docs/protocol.md)."""
import time
from enum import IntEnum

from codec import GUEST_ID, blank_mecha, blank_recruit
from merge import Merge, blank_report, ranks
from nets import PARTY, dotted
from session import Cab, Session, now

State = IntEnum("State", "First Setup Wait Connect Request Joined FinishSetting ToReady BeginPlay AllBeginPlay "
                         "Ready Sync Play FinishPlay News NewsEnd Result Disconnected Finish Error", start=0)
# The states that a cab must be in when each of the host's orders arrives.
ORDERED_FROM = {State.ToReady: (State.Joined, State.FinishSetting), State.AllBeginPlay: (State.BeginPlay,),
                State.Sync: (State.Ready,), State.News: (State.FinishPlay,), State.Result: (State.NewsEnd,)}
UNIX_EPOCH_TICKS = 621355968000000000


def own_mecha(cab: Cab, music: int) -> dict:
    two = cab.options.seats == 2
    return blank_mecha(cab.codec.user_type) | {
        "IsJoin": True, "IpAddress": cab.net.address, "MusicID": music, "Entrys": [True, two],
        "UserIDs": [cab.options.user_id, GUEST_ID], "UserNames": [cab.options.name, "ＧＵＥＳＴ"],
        "IconIDs": [11, 1], "FumenDifs": [3, 2 if two else -1], "Rateing": [14021, 0],
    } | ({"Plate": [250001, 1]} if cab.options.odd_layout else {})


class Member:
    def __init__(self, session: Session) -> None:
        self.session, self.state = session, State.First
        self.mecha: dict | None = None
        self.measure: int | None = None


class Host:
    def __init__(self, cab: Cab) -> None:
        self.cab, self.members, self.phase, self.said_at = cab, [], "recruit", 0.0
        self.merge: Merge | None = None
        self.measured_at = 0.0
        self.recruit = blank_recruit(cab.codec.user_type) | {
            "MechaInfo": own_mecha(cab, cab.options.music), "MusicID": cab.options.music, "GroupID": 0,
            "EventModeID": cab.options.event_mode, "_startTimeTicks": UNIX_EPOCH_TICKS + time.time_ns() // 100}
        cab.net.accept(PARTY)

    def joined(self) -> list[Member]:
        return [member for member in self.members if member.mecha]

    def everyone(self, state: State) -> bool:
        return all(m.state == state for m in self.joined() if not m.session.ended)

    def tell(self, name: str, body: dict) -> None:
        for member in self.joined():
            member.session.send(name, body)

    def order(self, state: State, phase: str) -> None:
        self.tell("StartClientState", {"ClientStateID": int(state)})
        self.phase = phase

    def announce(self) -> None:
        self.recruit["JoinNumber"], self.said_at = len(self.joined()), now()
        self.cab.say(PARTY, "StartRecruit", {"RecruitInfo": self.recruit})

    def roster(self) -> None:
        blank = blank_mecha(self.cab.codec.user_type)
        self.tell("PartyMemberInfo", {"MechaInfo": ([blank | m.mecha for m in self.joined()] + [blank] * 2)[:2]})

    def states(self) -> None:
        self.tell("PartyMemberState", {"StateList": ([int(m.state) for m in self.joined()] + [0, 0])[:2]})

    def drop_dead(self) -> bool:
        before, self.members = len(self.members), [m for m in self.members if not m.session.ended]
        return len(self.members) < before

    def admit(self, member: Member, request: dict) -> int:
        refusals = [(3, self.phase != "recruit"), (2, len(self.joined()) >= 2), (6, request["GroupID"] != 0),
                    (8, request["EventModeID"] != self.recruit["EventModeID"]),
                    (7, request["MechaInfo"]["MusicID"] != self.recruit["MusicID"]), (5, bool(member.mecha))]
        result = next((code for code, applies in refusals if applies), 1)
        if result == 1:
            member.mecha = request["MechaInfo"]
            self.roster()
            self.announce()
        return result

    def receive(self, member: Member, name: str, body: dict) -> None:
        if name == "RequestJoin":
            member.session.send("JoinResult", {"ResultID": self.admit(member, body)})
        elif name == "ClientState":
            member.state = body["State"]
            self.states()
        elif name == "UpdateMechaInfo" and member.mecha:
            member.mecha = body["MechaInfo"]
            self.roster()
        elif name == "ResponseMeasure":
            member.measure = int((now() - self.measured_at) * 1e6)
        elif name == "ClientPlayInfo" and self.merge and member.mecha:
            self.merge.add(self.joined().index(member), body)

    def poll(self) -> None:
        self.advance()
        if stream := self.cab.net.accept(PARTY):
            for old in [m for m in self.members if m.session.stream.peer == stream.peer]:
                old.session.close("replaced by a connection from the same address")
                self.members.remove(old)
            self.members.append(Member(Session(self.cab, stream)))
        for member in self.members:
            for name, body in member.session.poll():
                self.receive(member, name, body)

    def advance(self) -> None:
        if self.phase == "recruit":
            if self.drop_dead():
                self.roster()
                self.states()
                self.announce()
            if now() - self.said_at > 5:
                self.announce()
            if len(self.joined()) == 2 and (self.cab.options.rush or self.everyone(State.FinishSetting)):
                self.cab.say(PARTY, "FinishRecruit", {"RecruitInfo": self.recruit})
                self.order(State.ToReady, "begin")
        elif self.phase == "begin" and self.everyone(State.BeginPlay):
            self.drop_dead()
            self.roster()
            self.order(State.AllBeginPlay, "load")
        elif self.phase == "load" and self.everyone(State.Ready):
            self.measured_at, self.phase = now(), "measure"
            self.tell("RequestMeasure", {})
        elif self.phase == "measure" and all(m.measure is not None or m.session.ended for m in self.joined()):
            longest = max(m.measure or 0 for m in self.joined())
            for member in self.joined():
                member.session.send("StartPlay", {"MaxMeasure": longest, "MyMeasure": member.measure})
            self.merge = self.cab.last_merge = Merge([m.mecha["IpAddress"] for m in self.joined()], self.cab.last_merge)
            self.phase = "play"
        elif self.phase == "play":
            self.play()
        elif self.phase == "news" and self.everyone(State.NewsEnd):
            self.tell("PartyPlayInfo", self.merge.info(True))
            self.order(State.Result, "result")

    def play(self) -> None:
        self.merge.finished = [m.state == State.FinishPlay for m in self.joined()]
        if dead := [m.session.ended for m in self.members if m.session.ended]:
            self.cab.fault(f"a session ended during play: {dead[0]}")
            self.tell("Kick", {"RecruitInfo": blank_recruit(self.cab.codec.user_type)})
        elif self.merge.drained():
            self.cab.report["reports_lost"] = self.merge.lost
            self.tell("PartyPlayInfo", self.merge.info(True))
            self.order(State.News, "news")
        elif self.merge.round():
            self.tell("PartyPlayInfo", self.merge.info(False))

    def close(self) -> None:
        for member in self.members:
            member.session.close()


class Client:
    """Plays one song in the party at address, then sets done."""

    def __init__(self, cab: Cab, address: int, music: int) -> None:
        self.cab, self.mecha, self.stream = cab, own_mecha(cab, music), cab.net.connect(address, PARTY)
        self.session: Session | None = None
        self.state, self.since, self.wait, self.started = State.Connect, now(), 0.0, 0.0
        self.roster: list[dict] = []
        self.scores: dict | None = None
        self.last, self.updates, self.done = blank_report(), 0, False

    def enter(self, state: State) -> None:
        self.state, self.since = state, now()
        self.session.send("ClientState", {"State": int(state)})

    def obey(self, state: int) -> None:
        if self.state not in ORDERED_FROM.get(state, ()):
            self.cab.fault(f"ordered to state {state} while in {self.state.name}")
            return
        if state == State.News:
            self.judge()
        self.enter(State(state))

    def poll(self) -> None:
        if not self.session:
            if self.stream.connected():
                self.session = Session(self.cab, self.stream)
                self.enter(State.Request)
                self.session.send("RequestJoin", {"MechaInfo": self.mecha, "GroupID": 0,
                                                  "EventModeID": self.cab.options.event_mode})
            elif now() - self.since > 1:
                self.cab.fault("no connection to the recruit's address within 1 s")
            return
        self.advance(now() - self.since)
        for name, body in self.session.poll():
            self.receive(name, body)
        if self.session.ended and self.state not in (State.Result, State.Wait):
            self.cab.fault(f"session ended in {self.state.name}: {self.session.ended}")

    def receive(self, name: str, body: dict) -> None:
        if name == "JoinResult" and self.state == State.Request:
            if body["ResultID"] == 1:
                self.enter(State.Joined)
            else:
                self.cab.fault(f"join refused with {body['ResultID']}")
        elif name == "PartyMemberInfo":
            self.roster = body["MechaInfo"]
            if [m["IpAddress"] for m in self.roster].count(self.cab.net.address) != 1:
                self.cab.fault("PartyMemberInfo must hold this cab's address exactly once")
        elif name == "StartClientState" and self.state >= State.Joined:
            self.obey(body["ClientStateID"])
        elif name == "RequestMeasure":
            self.session.send("ResponseMeasure", {})
        elif name == "StartPlay":
            self.wait = (body["MaxMeasure"] - body["MyMeasure"]) / 2e6
            self.obey(State.Sync)
        elif name == "PartyPlayInfo":
            self.scores, self.updates = body, self.updates + 1
        elif name == "Kick":
            self.cab.fault(f"kicked in {self.state.name}")

    def advance(self, elapsed: float) -> None:
        if self.state == State.Joined and elapsed > 0.2:
            self.enter(State.FinishSetting)
            self.session.send("UpdateMechaInfo", {"MechaInfo": self.mecha})
        elif self.state == State.ToReady and elapsed > 0.1:
            self.enter(State.BeginPlay)
        elif self.state == State.AllBeginPlay and elapsed > self.cab.options.load_seconds:
            self.enter(State.Ready)
        elif self.state == State.Sync and elapsed >= self.wait:
            self.enter(State.Play)
            self.started = time.time()
        elif self.state == State.Play:
            self.play(elapsed - 1)
        elif self.state == State.News and elapsed > 0.2:
            self.session.send("FinishNews", {"IpAddress": self.cab.net.address, "IsValids": [True, True],
                                             "GaugeClears": [True, True], "GaugeStockNums": [0, 0]})
            self.enter(State.NewsEnd)
        elif self.state == State.Result and elapsed > 0.3:
            self.enter(State.Wait)
            self.session.close()
            self.done = True

    def play(self, clock: float) -> None:
        options, count = self.cab.options, int(clock * 4)
        late = options.skip_every and count % options.skip_every == 0
        if count > self.last["Count"] and not late:
            self.send_report(count, min(1.0, clock / options.song_seconds))
        if clock >= options.song_seconds or self.all_skipped():
            self.send_report(count, 1.0)
            self.enter(State.FinishPlay)

    def all_skipped(self) -> bool:
        members = self.scores["Member"] if self.scores else []
        return bool(members) and all(over for mecha, member in zip(self.roster, members)
                                     for entry, over in zip(mecha["Entrys"], member["GameOvers"]) if entry)

    def send_report(self, count: int, progress: float) -> None:
        def seats(value: object) -> list:
            return [value if entry else type(value)() for entry in self.mecha["Entrys"]]
        skip = self.cab.options.track_skip
        if skip is not None and count >= skip * 4:
            self.last = self.last | {"Count": count, "Combos": [0, 0], "GameOvers": seats(True)}
            self.session.send("ClientPlayInfo", self.last)
            return
        self.last = blank_report() | {
            "IpAddress": self.cab.net.address, "Count": count, "IsValids": self.mecha["Entrys"],
            "Achieves": seats(int(self.cab.options.score * progress)),
            "Combos": seats(self.cab.options.notes * (count - self.last["Count"])),
            "FullCombos": seats(int(progress == 1))}
        self.session.send("ClientPlayInfo", self.last)

    def judge(self) -> None:
        members = self.scores["Member"] if self.scores else []
        mine = [m["Achieves"] for m in members if m["IpAddress"] == self.cab.net.address]
        if not self.scores or self.scores["CalcStatus"] != 1:
            self.cab.fault("no final PartyPlayInfo before News")
        elif [m["IpAddress"] for m in members] != [m["IpAddress"] for m in self.roster]:
            self.cab.fault("PartyPlayInfo and PartyMemberInfo list different addresses")
        elif mine != [self.last["Achieves"]]:
            self.cab.fault(f"final achievement {mine}, but this cab reported {self.last['Achieves']}")
        elif [r for m in members for r in m["Rankings"]] != ranks([a for m in members for a in m["Achieves"]]):
            self.cab.fault("ranks do not follow the achievements")
        self.cab.report.setdefault("songs", []).append({
            "started": self.started, "seconds": time.time() - self.started, "updates": self.updates,
            "final": self.scores, "roster": [m | {"IpAddress": dotted(m["IpAddress"])} for m in self.roster]})
