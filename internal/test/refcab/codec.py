"""Frames and bodies as docs/protocol.md gives them. Reading is strict: anything odd is a Malformed."""
import ctypes
import ctypes.util
import json
import struct
import tomllib

NUMBERS = {
    "AdvocateDelivery": 1, "HeartBeatRequest": 7, "HeartBeatResponse": 8, "RequestJoin": 9,
    "ClientPlayInfo": 11, "ClientState": 12, "UpdateMechaInfo": 13, "ResponseMeasure": 14,
    "FinishNews": 15, "StartRecruit": 16, "FinishRecruit": 17, "JoinResult": 18, "Kick": 19,
    "RequestMeasure": 20, "StartPlay": 21, "PartyPlayInfo": 22, "PartyMemberInfo": 23,
    "PartyMemberState": 24, "StartClientState": 25, "SettingHostAddress": 26, "SettingRequest": 27,
    "SettingResponse": 28, "AdvertiseRequest": 29, "AdvertiseResponse": 30, "AdvertiseGo": 31,
}
NAMES = {number: name for name, number in NUMBERS.items()}
MAX_FRAME = 2048
GUEST_ID = 281474976710657


class Malformed(Exception):
    pass


def blank_mecha(user_type: bool) -> dict:
    mecha = {"IsJoin": False, "IpAddress": 0, "MusicID": 0, "Entrys": [False, False], "UserIDs": [0, 0],
             "UserNames": ["", ""], "IconIDs": [1, 1], "FumenDifs": [0, 0], "Rateing": [0, 0],
             "ClassValue": [0, 0], "MaxClassValue": [0, 0]}
    return mecha | ({"UserType": [0, 0]} if user_type else {})


def blank_recruit(user_type: bool) -> dict:
    return {"MechaInfo": blank_mecha(user_type), "MusicID": 0, "GroupID": 1, "EventModeID": False,
            "JoinNumber": 0, "PartyStance": 0, "_startTimeTicks": 0, "_recvTimeTicks": 0}


# The members that a JSON body must have, each with a value of its type.
_PEER = {"_ipAddress": 0, "_group": 0, "_kind": 0}
_RECRUIT = {"RecruitInfo": blank_recruit(False)}
SHAPES = {
    "RequestJoin": {"MechaInfo": blank_mecha(False), "GroupID": 0, "EventModeID": False},
    "ClientState": {"State": 0}, "UpdateMechaInfo": {"MechaInfo": blank_mecha(False)},
    "FinishNews": {"IpAddress": 0, "IsValids": [True] * 2, "GaugeClears": [True] * 2, "GaugeStockNums": [0, 0]},
    "StartRecruit": _RECRUIT, "FinishRecruit": _RECRUIT, "Kick": _RECRUIT, "JoinResult": {"ResultID": 0},
    "StartPlay": {"MaxMeasure": 0, "MyMeasure": 0}, "PartyMemberState": {"StateList": [0, 0]},
    "StartClientState": {"ClientStateID": 0}, "SettingRequest": {"_group": 0},
    "SettingResponse": {"_data": {"_valid": True, "_isEventMode": True, "_eventModeMusicCount": 0}, "_group": 0},
    "AdvertiseRequest": _PEER, "AdvertiseResponse": _PEER, "AdvertiseGo": _PEER | {"_maxUsec": 0, "_myUsec": 0},
}


def check_shape(value: object, shape: object, path: str) -> None:
    if type(value) is not type(shape) or (isinstance(shape, list) and len(value) != len(shape)):
        raise Malformed(f"{path} is {value!r}, expected something like {shape!r}")
    if isinstance(shape, dict):
        for key, inner in shape.items():
            check_shape(value.get(key), inner, f"{path}.{key}")
        if "UserType" in value:
            check_shape(value["UserType"], [0, 0], f"{path}.UserType")
        if not 0 <= value.get("_startTimeTicks", 0) <= 3155378975999999999:
            raise Malformed(f"{path}._startTimeTicks is no date")
    elif isinstance(shape, list):
        for item, inner in zip(value, shape):
            check_shape(item, inner, path + "[]")


# A binary layout is a list of (member, struct code or "str"), Seats(...) and Repeat(...).
class Seats(list):
    """Members stored seat by seat, each shown as a two-element array."""


class Repeat:
    def __init__(self, name: str, times: int, layout: list) -> None:
        self.name, self.times, self.layout = name, times, layout


_SCORE = [("Achieves", "i"), ("Combos", "i"), ("MissNums", "i"), ("Miss", "?"), ("GameOvers", "?"),
          ("FullCombos", "i")]
_PLAYER = [("Entrys", "?"), ("UserIDs", "q"), ("UserNames", "str"), ("FumenDifs", "i"), ("IconIDs", "i"),
           ("Rateing", "i"), ("ClassValue", "i"), ("MaxClassValue", "i")]


def layouts(user_type: bool, odd: bool) -> dict:
    player = Seats(_PLAYER + ([("UserType", "i")] if user_type else []))
    if odd:
        player = Seats([("UserType", "i")] + _PLAYER + [("Plate", "i")])
    return {
        "AdvocateDelivery": [("_address", "I")],
        "SettingHostAddress": [("_address", "I"), ("_group", "i")],
        "ClientPlayInfo": [("IpAddress", "I"), ("Count", "i"), Seats([("IsValids", "?")] + _SCORE)],
        "PartyMemberInfo": [Repeat("MechaInfo", 2, [("IsJoin", "?"), ("IpAddress", "I"), ("MusicID", "i"), player])],
        "PartyPlayInfo": [
            Repeat("Member", 2, [("IpAddress", "I"), ("IsActive", "?"), Seats([("Rankings", "B")] + _SCORE)]),
            Repeat("ChainHistory", 10, [("PacketNo", "i"), ("Chain", "i")]),
            ("Chain", "i"), ("ChainMiss", "i"), ("MaxChain", "i"), ("CalcStatus", "i"), ("IsFullChain", "?")],
    }


def _put(code: str, value: object) -> bytes:
    if code == "str":
        return _put("i", len(value.encode())) + value.encode()
    return struct.pack("<" + code, value)


def _take(code: str, data: bytearray) -> object:
    size = _take("i", data) if code == "str" else struct.calcsize(code)
    if not 0 <= size <= len(data) or (code == "?" and data[0] > 1):
        raise Malformed("binary body does not follow the layout")
    raw = bytes(data[:size])
    del data[:size]
    return raw.decode() if code == "str" else struct.unpack("<" + code, raw)[0]


def pack(layout: list, value: dict) -> bytes:
    out = b""
    for part in layout:
        if isinstance(part, Seats):
            out += b"".join(_put(code, value.get(name, (0, 0))[seat]) for seat in (0, 1) for name, code in part)
        elif isinstance(part, Repeat):
            out += b"".join(pack(part.layout, item) for item in value[part.name])
        else:
            out += _put(part[1], value[part[0]])
    return out


def unpack(layout: list, data: bytearray) -> dict:
    value: dict = {}
    for part in layout:
        if isinstance(part, Seats):
            for name, code in part + part:
                value.setdefault(name, []).append(_take(code, data))
        elif isinstance(part, Repeat):
            value[part.name] = [unpack(part.layout, data) for _ in range(part.times)]
        else:
            value[part[0]] = _take(part[1], data)
    return value


class Cipher:
    """AES-128-CBC from the system's libcrypto, keyed by a file with hex `key` and `iv`."""

    def __init__(self, path: str) -> None:
        with open(path, "rb") as file:
            table = tomllib.load(file)
        self.key, self.iv = bytes.fromhex(table["key"]), bytes.fromhex(table["iv"])
        self.lib = ctypes.CDLL(ctypes.util.find_library("crypto"))

    def run(self, data: bytes, encrypt: bool) -> bytes:
        schedule, out = ctypes.create_string_buffer(512), ctypes.create_string_buffer(len(data))
        (self.lib.AES_set_encrypt_key if encrypt else self.lib.AES_set_decrypt_key)(self.key, 128, schedule)
        self.lib.AES_cbc_encrypt(data, out, ctypes.c_size_t(len(data)), schedule,
                                 ctypes.create_string_buffer(self.iv), int(encrypt))
        return out.raw


class Codec:
    def __init__(self, rom: int, data: int, cipher: Cipher | None = None, user_type: bool = True,
                 odd: bool = False) -> None:
        self.versions, self.cipher, self.user_type = (rom, data), cipher, user_type
        self.layouts = layouts(user_type, odd)

    def encode(self, name: str, body: dict) -> bytes:
        if name in self.layouts:
            raw = pack(self.layouts[name], body)
        else:
            raw = json.dumps(body, ensure_ascii=False, separators=(",", ":")).encode()
        inner = struct.pack("<IIi", *self.versions, NUMBERS[name]) + raw
        inner += bytes(-len(inner) % 16)
        if self.cipher:
            inner = self.cipher.run(inner + b"\x10" * 16, True)
        return struct.pack("<I", len(inner) + 4) + inner

    @staticmethod
    def split(buffer: bytearray) -> list[bytes]:
        """Removes and returns the whole frames at the front of buffer."""
        frames = []
        while len(buffer) >= 4:
            size = int.from_bytes(buffer[:4], "little")
            if size % 16 != 4 or not 20 <= size <= MAX_FRAME:
                raise Malformed(f"frame size {size}")
            if len(buffer) < size:
                break
            frames.append(bytes(buffer[:size]))
            del buffer[:size]
        return frames

    def decode(self, frame: bytes, check_version: bool = True) -> tuple[str, dict] | None:
        """Returns the command and its body, or None for a frame that a cab drops silently."""
        inner = frame[4:]
        if self.cipher:
            inner = self.cipher.run(inner, False)
            if len(inner) < 32 or inner[-16:] != b"\x10" * 16:
                raise Malformed("frame does not decrypt")
            inner = inner[:-16]
        *versions, number = struct.unpack_from("<IIi", inner)
        name, raw = NAMES.get(number), bytearray(inner[12:])
        if name is None or (check_version and tuple(versions) != self.versions):
            return None
        try:
            if name in self.layouts:
                body = unpack(self.layouts[name], raw)
                if len(raw) >= 16 or any(raw):
                    raise Malformed(f"{len(raw)} bytes follow the body")
            else:
                body = json.loads(raw.rstrip(b"\0").decode())
                check_shape(body, SHAPES.get(name, {}), "body")
        except (ValueError, Malformed) as error:
            raise Malformed(f"{name}: {error}") from None
        return name, body
