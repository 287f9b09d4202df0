package daemon

import (
	"runtime"
	"testing"
)

func TestStatusIsOnLoopbackUnlessAHostIsGiven(t *testing.T) {
	for text, expected := range map[string]string{
		"8080": "127.0.0.1:8080", " :8080": "127.0.0.1:8080", "0.0.0.0:8080": "0.0.0.0:8080", "[::1]:80": "[::1]:80",
		"65536": "", "localhost": "", "http://localhost:8080": "",
	} {
		if actual, err := ParseStatusAddr(text); actual != expected || (err != nil) != (expected == "") {
			t.Errorf("%q gives %q, %v; expected %q", text, actual, err, expected)
		}
	}
}

func TestBridgeUsesOneCoreUnlessGOMAXPROCSIsSet(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	for variable, expected := range map[string]int{"": 1, "3": 3} {
		t.Setenv("GOMAXPROCS", variable)
		runtime.GOMAXPROCS(3)
		restore := limitToOneCore()
		if actual := runtime.GOMAXPROCS(0); actual != expected {
			t.Errorf("GOMAXPROCS=%q left %d cores, expected %d", variable, actual, expected)
		}
		restore()
	}
}
