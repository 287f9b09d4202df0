package cab_test

import (
	"os/exec"
	"regexp"
	"testing"
)

// The interface monitor needs these packages, so the program passes it in.
func TestCabLinksNoInterfaceDiagnosis(t *testing.T) {
	command := exec.Command("go", "list", "-deps", ".")
	command.Env = append(command.Environ(), "GOOS=linux")
	dependencies, err := command.Output()
	if err != nil {
		t.Fatal(err)
	}
	forbidden := regexp.MustCompile(`(?m)^(os/exec|.*/(netlink|arp|internal/scan)(/.*)?)$`)
	if found := forbidden.FindAll(dependencies, -1); found != nil {
		t.Errorf("package cab depends on %s", found)
	}
}
