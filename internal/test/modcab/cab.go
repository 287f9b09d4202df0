// Package modcab models a game with the WorldLink mod, in its ordinary form and in
// the draft that seats four cabs. A test drives each step. The model writes its own
// bytes, so that it shares no fault with the hub's codec.
package modcab

import (
	"bufio"
	"bytes"
	"crypto/md5"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"net/http"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

// The commands that tests name.
const (
	HeartBeatRequest = 7
	RequestJoin      = 9
	ClientPlayInfo   = 11
	ClientState      = 12
	JoinResult       = 18
	StartPlay        = 21
	PartyPlayInfo    = 22
	PartyMemberInfo  = 23
	PartyMemberState = 24
	StartClientState = 25
)

// Music is the song of every room.
const Music = 834

// fourMarker is the group, and both versions, of the mod that seats four.
const fourMarker = 0x4e4c3401

// Config describes a game and how it reaches its server.
type Config struct {
	// Dial connects to the server's relay, and Client to LobbyURL.
	Dial     func() (net.Conn, error)
	Client   *http.Client
	LobbyURL string

	Name   string
	UserID int64
	IsFour bool
	// Text is the name of the second seat, where the mod for four carries its own data.
	Text string
}

// A Cab is one game, connected to the relay until its test ends.
type Cab struct {
	Config
	Addr uint32
	// Received has every frame that the cab has read.
	Received []byte

	t       testing.TB
	keychip string
	conn    net.Conn
	lines   *bufio.Reader
	streams sync.Map // the ids of those that get heartbeats
}

// Connect registers a game, whose keychip is derived from its user id.
func Connect(t testing.TB, config Config) *Cab {
	t.Helper()
	conn, err := config.Dial()
	if err != nil {
		t.Fatal(err)
	}
	c := &Cab{Config: config, t: t, keychip: fmt.Sprintf("W9%09d", config.UserID), conn: conn, lines: bufio.NewReader(conn)}
	sum := md5.Sum([]byte(c.keychip))
	c.Addr = binary.BigEndian.Uint32(sum[:])
	c.writeLine("\ufeff1,1,,,,,,,,,,,,,,,%s", c.keychip)
	c.readLine(1, 0)

	done := make(chan struct{})
	var heartbeats sync.WaitGroup
	heartbeats.Go(func() { c.sendHeartbeats(done) })
	t.Cleanup(func() {
		close(done)
		conn.Close()
		heartbeats.Wait()
	})
	return c
}

// ConnectLoopback is [Connect] for a server on loopback. The game's name and user id
// follow from index, and so does its source address on Linux.
func ConnectLoopback(t testing.TB, lobbyURL, relayAddr string, index int, isFour bool) *Cab {
	t.Helper()
	var dialer net.Dialer
	if runtime.GOOS == "linux" {
		dialer.LocalAddr = &net.TCPAddr{IP: net.IPv4(127, 0, 1, byte(index))}
	}
	return Connect(t, Config{
		Dial:     func() (net.Conn, error) { return dialer.Dial("tcp", relayAddr) },
		Client:   &http.Client{Transport: &http.Transport{DialContext: dialer.DialContext, DisableKeepAlives: true}},
		LobbyURL: lobbyURL, Name: fmt.Sprint("Ｐ", index), UserID: int64(31_415_000 + index), IsFour: isFour,
	})
}

// Quit closes the connection, as a killed game does.
func (c *Cab) Quit() { c.conn.Close() }

func (c *Cab) sendHeartbeats(done <-chan struct{}) {
	for ticks := time.Tick(time.Second); ; {
		select {
		case <-done:
			return
		case <-ticks:
		}
		c.writeLine("1,3")
		for stream := range c.streams.Range {
			c.Send(stream.(uint32), HeartBeatRequest, []byte("{}"))
		}
	}
}

func (c *Cab) writeLine(format string, args ...any) { fmt.Fprintf(c.conn, format+"\r\n", args...) }

// readLine returns the data of the next line with the given command and stream. Like
// the mod it ignores a close. It skips the lines of other streams.
func (c *Cab) readLine(command int, stream uint32) string {
	c.t.Helper()
	c.conn.SetReadDeadline(time.Now().Add(30 * time.Second))
	for {
		line, err := c.lines.ReadString('\n')
		if err != nil {
			c.t.Fatalf("%s: read command %d of stream %d: %v", c.Name, command, stream, err)
		}
		fields := append(strings.Split(strings.TrimSpace(line), ","), make([]string, 17)...)
		lineStream, _ := strconv.ParseUint(fields[3], 10, 32) // zero if it is empty
		if fields[1] == "21" {
			frame, _ := base64.StdEncoding.DecodeString(fields[16])
			c.Received = append(c.Received, frame...)
		}
		if fields[1] == strconv.Itoa(command) && uint32(lineStream) == stream {
			return fields[16]
		}
	}
}

// ReadClose returns the reason in the next close of a stream.
func (c *Cab) ReadClose(stream uint32) string {
	c.t.Helper()
	return c.readLine(7, stream)
}

func (c *Cab) selectGroup() uint32 {
	if c.IsFour {
		return fourMarker
	}
	return 0
}

// Send sends one frame.
func (c *Cab) Send(stream, command uint32, body []byte) {
	version, size := max(c.selectGroup(), 1_055_000), 4+(12+len(body)+15)/16*16
	frame := append(pack(uint32(size), version, version, command), body...)
	frame = append(frame, make([]byte, size-len(frame))...)
	c.writeLine("1,21,6,%d,,,,,,,,,,,,,%s", stream, base64.StdEncoding.EncodeToString(frame))
}

// Receive returns the body, with its zero fill, of the next frame with the given command.
func (c *Cab) Receive(stream, command uint32) []byte {
	c.t.Helper()
	for {
		frame, err := base64.StdEncoding.DecodeString(c.readLine(21, stream))
		if err != nil || len(frame) > 16384 || len(frame) > 2048 && !c.IsFour {
			c.t.Fatalf("%s: frame of %d bytes: %v", c.Name, len(frame), err)
		}
		if binary.LittleEndian.Uint32(frame[12:]) == command {
			return frame[16:]
		}
	}
}

// HasReceived reports whether any frame held id, in binary or in decimal.
func (c *Cab) HasReceived(id int64) bool {
	return bytes.Contains(c.Received, pack(id)) || bytes.Contains(c.Received, strconv.AppendInt(nil, id, 10))
}

func (c *Cab) post(path, body string) {
	c.t.Helper()
	response, err := c.Client.Post(c.LobbyURL+path, "application/json", strings.NewReader(body))
	if err != nil {
		c.t.Fatal(err)
	}
	defer response.Body.Close()
	if text, _ := io.ReadAll(response.Body); response.StatusCode != http.StatusOK {
		c.t.Fatalf("POST %s: %s: %s", path, response.Status, text)
	}
}

// pack encodes values in little-endian order, and a string after its length.
func pack(values ...any) (data []byte) {
	for _, value := range values {
		if text, isString := value.(string); isString {
			data = append(binary.LittleEndian.AppendUint32(data, uint32(len(text))), text...)
			continue
		}
		data, _ = binary.Append(data, binary.LittleEndian, value) // each has a fixed size
	}
	return data
}
