package task

// A Feed is a channel that loses its oldest event when it is full.
type Feed[T any] chan T

// Publish adds an event without waiting.
func (f Feed[T]) Publish(event T) {
	for {
		select {
		case f <- event:
			return
		default:
		}
		select {
		case <-f:
		default:
		}
	}
}
