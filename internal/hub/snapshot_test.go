package hub

import (
	"testing"
	"time"
)

func TestSnapshotOmitsUnnamedClientsFirst(t *testing.T) {
	var clients []*client
	for i := range maxListedClients + 50 {
		clients = append(clients, &client{since: time.Unix(int64(i), 0)})
	}
	clients[len(clients)-2].name = "IDLE"
	clients[len(clients)-1].host.room = &room{}
	listed := new(Hub).describeClients(clients)
	if len(listed) != maxListedClients {
		t.Fatalf("%d clients are listed, expected %d", len(listed), maxListedClients)
	}
	if newest := listed[len(listed)-2:]; newest[0].Name != "IDLE" || newest[1].State != "recruiting" {
		t.Errorf("the newest clients are %+v", newest)
	}
}
