package statefile

import (
	"testing"
	"time"
)

func TestLeaseExpiry(t *testing.T) {
	now := time.Now()
	var lease Lease
	if !lease.Expired(now) {
		t.Error("the zero lease has not expired")
	}
	lease.Renew(now)
	for age, expected := range map[time.Duration]bool{
		0: false, LeaseTTL: false, LeaseTTL + 1: true, -time.Second: false, -time.Hour: true,
	} {
		if actual := lease.Expired(now.Add(age)); actual != expected {
			t.Errorf("Expired at age %v is %v, expected %v", age, actual, expected)
		}
	}
}
