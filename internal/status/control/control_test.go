package control

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/wire/diag"
	"github.com/partylinkd/partylinkd/wire/lan"
)

const (
	samplePath  = "../../../testdata/format1/control.token"
	sampleToken = "partylink-control1-ABCDEFGHIJKLMNOPQRSTUVWXYZ"
)

func loadContent(t *testing.T, content string) (Token, error) {
	path := filepath.Join(t.TempDir(), "control.token")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return LoadToken(path)
}

func TestLoadTokenCreatesPrivateFileOnce(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "control.token")
	created, reloaded := test.Must(LoadToken(path)), test.Must(LoadToken(path))
	content := strings.TrimSpace(string(test.Must(os.ReadFile(path))))
	if !strings.HasPrefix(content, TokenPrefix) || !created.Matches(content) || !reloaded.Matches(content) {
		t.Errorf("the tokens do not match the file's %q", content)
	}
	if mode := test.Must(os.Stat(path)).Mode().Perm(); mode != 0o600 && runtime.GOOS != "windows" {
		t.Errorf("mode is %v", mode)
	}
	if test.Must(loadContent(t, "")).Matches(content) {
		t.Error("two generated tokens are equal")
	}
}

func TestLoadTokenReadsFormat1(t *testing.T) {
	token := test.Must(LoadToken(samplePath))
	if !token.Matches(sampleToken) || token.Matches(sampleToken[:30]) || (Token{}).Matches("") {
		t.Error("expected a match for the sample's token only")
	}
	if printed := fmt.Sprintf("%v %+v %#v", token, token, token); strings.Contains(printed, "ABCDEF") {
		t.Errorf("the token prints as %s", printed)
	}
}

func TestLoadTokenAcceptsEditedFiles(t *testing.T) {
	for content, expected := range map[string]string{
		"\uFEFF " + sampleToken + "\r\n\r\n": sampleToken,
		`"` + sampleToken + `"`:              sampleToken,
		"q83vEjRWeJCrze8SNFZ4+/==\n":         "q83vEjRWeJCrze8SNFZ4+/==",
	} {
		token, err := loadContent(t, content)
		if !token.Matches(expected) {
			t.Errorf("%q: no match, error %v", content, err)
		}
	}
}

func TestLoadTokenRejectsOtherContent(t *testing.T) {
	for _, content := range []string{
		"hunter2", TokenPrefix, "partylink-control2-ABCDEFGHIJKLMNOPQRSTUVWXYZ", sampleToken + "\n" + sampleToken,
		strings.Repeat("a", maxTokenLength+1), string(test.Must(os.ReadFile("../../../testdata/format1/link.secret"))),
	} {
		_, err := loadContent(t, content)
		d, ok := errors.AsType[*diag.Diagnostic](err)
		if !ok || d.Kind != InvalidTokenFile || strings.Contains(err.Error(), content) {
			t.Errorf("%q: error is %v", content, err)
		}
	}
}

func FuzzParseToken(f *testing.F) {
	f.Add(sampleToken)
	f.Fuzz(func(t *testing.T, content string) {
		token, err := parseToken(content)
		if err != nil {
			return
		}
		url := token.FormatURL(netip.MustParseAddrPort("192.0.2.1:80"))
		if _, fragment, _ := strings.Cut(url, "#token="); !token.Matches(fragment) || renderQRCode(url) == "" {
			t.Errorf("%q gives the URL %q", content, url)
		}
	})
}

func TestListAddressesPrefersHomeNetwork(t *testing.T) {
	var attachments []lan.Attachment
	for index, prefix := range []string{
		"127.0.0.1/8", "192.168.172.50/24", "203.0.113.5/24", "169.254.1.1/16", "192.168.1.5/24",
	} {
		attachments = append(attachments,
			lan.Attachment{Name: fmt.Sprint("eth", index), Prefix: netip.MustParsePrefix(prefix), Up: true})
	}
	for _, c := range []struct{ listen, cabLAN, expected string }{
		{"0.0.0.0:80", "eth1", "[192.168.1.5:80 192.168.172.50:80 203.0.113.5:80]"},
		{"[::]:80", "192.168.172.0/24", "[192.168.1.5:80 192.168.172.50:80 203.0.113.5:80]"},
		{"127.0.0.1:80", "eth1", "[127.0.0.1:80]"},
	} {
		specs := []lan.Spec{test.Must(lan.ParseSpec(c.cabLAN))}
		actual := fmt.Sprint(ListAddresses(netip.MustParseAddrPort(c.listen), attachments, specs))
		if actual != c.expected {
			t.Errorf("%+v: addresses are %s", c, actual)
		}
	}
}

func TestBannerHasQRCodeOnlyIfPhoneCanUseIt(t *testing.T) {
	token := test.Must(LoadToken(samplePath))
	for _, c := range []struct {
		server                     string
		supportsEscapes, expectsQR bool
	}{{"192.168.1.5:80", true, true}, {"192.168.1.5:80", false, false}, {"127.0.0.1:80", true, false}} {
		banner := token.FormatBanner([]netip.AddrPort{netip.MustParseAddrPort(c.server)}, c.supportsEscapes)
		hasURL := slices.Contains(strings.Fields(banner), "http://"+c.server+"/#token="+sampleToken)
		if !hasURL || strings.Contains(banner, "█") != c.expectsQR {
			t.Errorf("%+v: banner is %s", c, banner)
		}
	}
}
