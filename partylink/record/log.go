package record

import (
	"context"

	"github.com/rs/zerolog"

	"github.com/partylinkd/partylinkd/wire/diag"
)

type causeKey struct{}

// AddToEvent adds the fields of c to a log line, and attaches c for [CauseFromEvent].
func (c Cause) AddToEvent(event *zerolog.Event) {
	event.Ctx(context.WithValue(context.Background(), causeKey{}, c)).Interface(diag.DetailsFieldName, c)
}

// CauseFromEvent returns the cause of a log line, so that a [zerolog.Hook] can word it.
func CauseFromEvent(event *zerolog.Event) (cause Cause, ok bool) {
	cause, ok = event.GetCtx().Value(causeKey{}).(Cause)
	return cause, ok
}
