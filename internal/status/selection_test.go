package status

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/partylinkd/partylinkd/internal/bridge/translate"
	"github.com/partylinkd/partylinkd/internal/status/control"
	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/wire/diag"
)

func TestSelectionRequests(t *testing.T) {
	const bearer = "Bearer partylink-control1-ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	token := test.Must(control.LoadToken("../../testdata/format1/control.token"))
	type headers = map[string]string
	for name, c := range map[string]struct {
		method, body string
		headers      headers
		isReadOnly   bool
		selectError  diag.Kind
		expectedCode int
		expectedKind diag.Kind
		expectedCall string
	}{
		"program":     {expectedCode: 200, expectedCall: "7/"},
		"same origin": {headers: headers{"Origin": "http://192.0.2.1"}, expectedCode: 200, expectedCall: "7/"},
		"one LAN":     {body: `{"id":"7","lan":"eth1"}`, expectedCode: 200, expectedCall: "7/eth1"},
		"null id":     {body: `{"id":null}`, expectedCode: 200, expectedCall: "/"},
		"read-only":   {isReadOnly: true, expectedCode: 403, expectedKind: control.Disabled},
		"no token":    {headers: headers{"Authorization": ""}, expectedCode: 401, expectedKind: control.Unauthorized},
		"wrong token": {
			headers: headers{"Authorization": bearer + "A"}, expectedCode: 401, expectedKind: control.Unauthorized,
		},
		"other origin": {
			headers: headers{"Origin": "http://192.0.2.1:81"}, expectedCode: 403, expectedKind: control.CrossOrigin,
		},
		"null origin": {headers: headers{"Origin": "null"}, expectedCode: 403, expectedKind: control.CrossOrigin},
		"cross-site fetch": {
			headers: headers{"Sec-Fetch-Site": "cross-site"}, expectedCode: 403, expectedKind: control.CrossOrigin,
		},
		"preflight":      {method: "OPTIONS", headers: headers{"Origin": "http://192.0.2.2"}, expectedCode: 405},
		"GET":            {method: "GET", expectedCode: 405},
		"missing id":     {body: `{}`, expectedCode: 400, expectedKind: control.InvalidRequest},
		"numeric id":     {body: `{"id":7}`, expectedCode: 400, expectedKind: control.InvalidRequest},
		"unknown member": {body: `{"id":"7","LAN":"a"}`, expectedCode: 400, expectedKind: control.InvalidRequest},
		"large body": {
			body:         `{"id":"` + strings.Repeat("7", maxSelectionSize) + `"}`,
			expectedCode: 400, expectedKind: control.InvalidRequest,
		},
		"ended": {
			selectError: translate.RecruitNotFound, expectedCode: 404, expectedKind: translate.RecruitNotFound,
			expectedCall: "7/",
		},
		"full": {
			selectError: translate.RecruitNotSelectable, expectedCode: 409,
			expectedKind: translate.RecruitNotSelectable, expectedCall: "7/",
		},
	} {
		t.Run(name, func(t *testing.T) {
			var call string
			pageControl := Control{Token: token, SelectRecruit: func(id, lanName string) error {
				call = id + "/" + lanName
				if c.selectError != "" {
					return diag.New(c.selectError, nil)
				}
				return nil
			}}
			if c.isReadOnly {
				pageControl = Control{}
			}
			request := httptest.NewRequest(cmp.Or(c.method, "POST"), "http://192.0.2.1/api/recruits/select",
				strings.NewReader(cmp.Or(c.body, `{"id":"7"}`)))
			request.Header.Set("Authorization", bearer)
			for name, value := range c.headers {
				request.Header.Set(name, value)
			}
			response := httptest.NewRecorder()
			newHandler("bridge", func() Status { return Status{} }, http.NotFoundHandler(), pageControl).
				ServeHTTP(response, request)

			var rejection struct {
				Kind diag.Kind `json:"kind"`
			}
			json.Unmarshal(response.Body.Bytes(), &rejection) // a 405 is not JSON
			if response.Code != c.expectedCode || rejection.Kind != c.expectedKind || call != c.expectedCall {
				t.Errorf("status %d, body %s, call %q", response.Code, response.Body, call)
			}
			if allowed := response.Header().Get("Access-Control-Allow-Origin"); allowed != "" {
				t.Errorf("the response allows the origin %q", allowed)
			}
		})
	}
}

func TestPageWithControlRejectsPublicHostNameOnPrivateAddress(t *testing.T) {
	for _, c := range []struct {
		localAddr, host string
		hasControl      bool
		expected        int
	}{
		{"192.168.1.5", "rebind.example:8080", true, http.StatusForbidden},
		{"192.168.1.5", "pi.local.rebind.example", true, http.StatusForbidden},
		{"192.168.1.5", "192.168.1.5:8080", true, http.StatusOK},
		{"192.168.1.5", "raspberrypi:8080", true, http.StatusOK},
		{"192.168.1.5", "Pi.Local.:8080", true, http.StatusOK},
		{"192.168.1.5", "status.example", false, http.StatusOK},
		{"198.51.100.5", "status.example", true, http.StatusOK},
		{"127.0.0.1", "raspberrypi", true, http.StatusForbidden},
	} {
		ctx := context.WithValue(t.Context(), http.LocalAddrContextKey, &net.TCPAddr{IP: net.ParseIP(c.localAddr)})
		request := httptest.NewRequestWithContext(ctx, http.MethodGet, "http://"+c.host+"/", nil)
		response := httptest.NewRecorder()
		emptyHandler := http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})
		rejectRebinding(emptyHandler, c.hasControl).ServeHTTP(response, request)
		if response.Code != c.expected {
			t.Errorf("%+v: status %d", c, response.Code)
		}
	}
}
