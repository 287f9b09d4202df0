package status

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"net/http"
	"strings"

	"github.com/partylinkd/partylinkd/internal/bridge/translate"
	"github.com/partylinkd/partylinkd/internal/explain"
	"github.com/partylinkd/partylinkd/internal/status/control"
	"github.com/partylinkd/partylinkd/internal/status/web"
	"github.com/partylinkd/partylinkd/wire/diag"
)

// maxSelectionSize limits the body of a selection request.
const maxSelectionSize = 4 << 10

// Control is what a page may change. With the zero value the page is read-only.
type Control struct {
	Token control.Token
	// SelectRecruit is that of a bridge.
	SelectRecruit func(id, lanName string) error
}

// statusCodes has the HTTP status of each rejection. Any other is a conflict.
var statusCodes = map[diag.Kind]int{
	control.Disabled:          http.StatusForbidden,
	control.CrossOrigin:       http.StatusForbidden,
	control.Unauthorized:      http.StatusUnauthorized,
	control.InvalidRequest:    http.StatusBadRequest,
	translate.RecruitNotFound: http.StatusNotFound,
	translate.LANNotFound:     http.StatusNotFound,
}

// newSelectionHandler serves POST /api/recruits/select. It responds with the updated recruits.
func (c Control) newSelectionHandler(current func() Status) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Body = http.MaxBytesReader(w, r.Body, maxSelectionSize)
		err := c.applySelection(r)
		if err != nil {
			writeRejection(w, err)
			return
		}
		web.WriteJSON(w, map[string][]Recruit{"recruits": current().Recruits})
	})
}

func (c Control) applySelection(r *http.Request) error {
	err := c.authorize(r)
	if err != nil {
		return err
	}
	id, lanName, err := decodeSelection(r)
	if err != nil {
		return diag.Wrap(control.InvalidRequest, err, nil)
	}
	return c.SelectRecruit(id, lanName)
}

func (c Control) authorize(r *http.Request) error {
	scheme, credential, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	switch {
	case c.Token.IsZero():
		return diag.New(control.Disabled, nil)
	case new(http.CrossOriginProtection).Check(r) != nil:
		return diag.New(control.CrossOrigin, nil)
	case !strings.EqualFold(scheme, "Bearer"), !c.Token.Matches(strings.TrimSpace(credential)):
		return diag.New(control.Unauthorized, nil)
	}
	return nil
}

// decodeSelection returns an empty id for null, which restores the automatic choice.
func decodeSelection(r *http.Request) (id, lanName string, err error) {
	var request struct {
		ID  jsontext.Value `json:"id"`
		LAN string         `json:"lan"`
	}
	// A misspelled "lan" would otherwise change every LAN.
	err = json.UnmarshalRead(r.Body, &request, json.RejectUnknownMembers(true))
	if err != nil {
		return "", "", err
	}
	err = json.Unmarshal(request.ID, &id)
	if err != nil {
		return "", "", errors.New(`the member "id" must be a string or null`)
	}
	return id, request.LAN, nil
}

func writeRejection(w http.ResponseWriter, err error) {
	d, ok := errors.AsType[*diag.Diagnostic](err)
	if !ok {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	code, ok := statusCodes[d.Kind]
	if !ok {
		code = http.StatusConflict
	}
	if code == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	web.SetType(w, "application/json; charset=utf-8")
	w.WriteHeader(code)
	json.MarshalWrite(w, explain.Diagnostic(d), jsontext.AllowInvalidUTF8(true))
}
