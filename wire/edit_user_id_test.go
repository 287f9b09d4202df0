package wire_test

import (
	"testing"

	"github.com/partylinkd/partylinkd/wire"
)

func TestEditMapsUserIDInEveryEncoding(t *testing.T) {
	edit := wire.Edit{
		UserID: func(id wire.UserID) wire.UserID { return id + 5_000_000_000 }, UserIDs: []wire.UserID{10420007, 77},
	}
	for body, expected := range map[string]string{
		`{"Owner" : "10420007"}`:                         `{"Owner" : "5010420007"}`,
		`{"Owner":["a", "uid:0010420007/x"]}`:            `{"Owner":["a", "uid:005010420007/x"]}`,
		`{"Owner":"\u00310420007"}`:                      `{"Owner":"5010420007"}`,
		`{"Owner":[1.0420007e7,10420007.0,1e999,1.5]}`:   `{"Owner":[5010420007,5010420007,1e999,1.5]}`,
		`{"10420007":{"10420007":1}}`:                    `{"5010420007":{"5010420007":1}}`,
		`{"RivalUserId":"77","A":{"uid":[77]}}`:          `{"RivalUserId":"5000000077","A":{"uid":[5000000077]}}`,
		`{"Plate":"77","Code":"104200071","B":"\u0041"}`: `{"Plate":"77","Code":"104200071","B":"\u0041"}`,
	} {
		for _, command := range []wire.Command{wire.CmdHeartBeatRequest, 99} {
			actual, err := edit.Apply(wire.Frame{Command: command, Body: []byte(body)})
			if err != nil || string(actual.Body) != expected {
				t.Errorf("%v %s: result is %s, %v; expected %s", command, body, actual.Body, err, expected)
			}
		}
	}
	const body, expected = "\x01\x08\x00\x00\x0010420007\x02", "\x01\x0a\x00\x00\x005010420007\x02"
	actual, err := edit.Apply(wire.Frame{Command: 99, Body: []byte(body)})
	if err != nil || string(actual.Body) != expected {
		t.Errorf("binary string: result is %q, %v; expected %q", actual.Body, err, expected)
	}
}
