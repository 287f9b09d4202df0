package task

// A Signal wakes the one goroutine that receives from it, to look at shared
// state. Several notifications before it looks count as one.
type Signal chan struct{}

// NewSignal returns a signal with no notification pending.
func NewSignal() Signal { return make(Signal, 1) }

// Notify never blocks.
func (s Signal) Notify() {
	select {
	case s <- struct{}{}:
	default:
	}
}
