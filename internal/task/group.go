package task

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

// A Func runs until it is done, fails, or its context ends. In the last case it
// says goodbye to its peers and returns nil.
type Func = func(context.Context) error

// A Group runs tasks and stops them in two steps: first the main tasks, then the
// supporting ones, which carry the goodbyes of the first. The first failure of
// either kind stops the group.
type Group struct {
	all  *errgroup.Group
	main sync.WaitGroup

	mainCtx, supportCtx context.Context
	stopSupport         context.CancelFunc
}

// NewGroup returns a group that stops when ctx ends. [Group.Wait] must be called.
func NewGroup(ctx context.Context) *Group {
	g := new(Group)
	g.supportCtx, g.stopSupport = context.WithCancel(context.WithoutCancel(ctx))
	g.all, g.mainCtx = errgroup.WithContext(ctx)
	return g
}

// Context returns the context of the main tasks.
func (g *Group) Context() context.Context { return g.mainCtx }

// Go starts a main task. Once Wait is called, only a main task may start another.
func (g *Group) Go(task Func) {
	g.main.Add(1)
	g.all.Go(func() error {
		defer g.main.Done()
		return task(g.mainCtx)
	})
}

// Support starts a task that runs until the last main task has returned.
func (g *Group) Support(task Func) {
	g.all.Go(func() error { return task(g.supportCtx) })
}

// Wait returns the first error, once every task has returned.
func (g *Group) Wait() error {
	g.main.Wait()
	g.stopSupport()
	return g.all.Wait()
}

// Beside returns a task that runs main, with the others in support.
func Beside(main Func, others ...Func) Func {
	return func(ctx context.Context) error {
		g := NewGroup(ctx)
		for _, other := range others {
			g.Support(other)
		}
		g.Go(main)
		return g.Wait()
	}
}

// Linger returns a context that ends d after ctx does. It bounds a goodbye that
// has to wait for the network.
func Linger(ctx context.Context, d time.Duration) (context.Context, context.CancelFunc) {
	late, cancel := context.WithCancel(context.WithoutCancel(ctx))
	forget := context.AfterFunc(ctx, func() {
		Sleep(late, d)
		cancel()
	})
	return late, func() {
		forget()
		cancel()
	}
}
