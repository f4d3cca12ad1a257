package deployment

import (
	"container/heap"
	"errors"
	"sync"
	"time"
)

// laneWidth bounds one service's resources in flight. It keeps memory flat on
// huge stacks, and keeps a throttled service from filling every slot.
const laneWidth = 200

// node is one piece of work in a graph.
type node struct {
	deps []int
	// lane is the service that it calls. Work with no lane takes no slot: it
	// makes no call, or only waits for other work in the pool.
	lane string
	cost time.Duration
	run  func() error
}

// errSkipped is returned by a node that did not start. Its dependents are skipped, and it is no failure of its own.
var errSkipped = errors.New("skipped")

// pool shares slots among all the walks of a run, and gives each free one to
// the ready node with the longest path still behind it.
type pool struct {
	limit int // in total; 0 is no bound but laneWidth

	mu      sync.Mutex
	running int
	lanes   map[string]*lane
}

type lane struct {
	running int
	ready   []ticket
}

type ticket struct {
	priority time.Duration
	lane     string
	run      func() (then []ticket)
}

func (l *lane) Len() int           { return len(l.ready) }
func (l *lane) Less(i, j int) bool { return l.ready[i].priority > l.ready[j].priority }
func (l *lane) Swap(i, j int)      { l.ready[i], l.ready[j] = l.ready[j], l.ready[i] }
func (l *lane) Push(t any)         { l.ready = append(l.ready, t.(ticket)) }
func (l *lane) Pop() any {
	last := l.ready[len(l.ready)-1]
	l.ready = l.ready[:len(l.ready)-1]
	return last
}

// walk runs each node the moment its dependencies have succeeded, and returns
// the failures in the order that they happened. The graph must have no cycle.
func (p *pool) walk(nodes []node) []error {
	var (
		mu       sync.Mutex
		active   sync.WaitGroup
		failures []error
		waiting  = make([]int, len(nodes))
		users    = make([][]int, len(nodes))
	)
	for i, n := range nodes {
		waiting[i] = len(n.deps)
		for _, dep := range n.deps {
			users[dep] = append(users[dep], i)
		}
	}
	priority := remainingPaths(nodes, users)

	var ticketFor func(i int) ticket
	ticketFor = func(i int) ticket {
		active.Add(1)
		return ticket{priority(i), nodes[i].lane, func() (then []ticket) {
			defer active.Done()
			err := nodes[i].run()
			mu.Lock()
			defer mu.Unlock()
			if err != nil {
				if !errors.Is(err, errSkipped) {
					failures = append(failures, err)
				}
				return nil
			}
			for _, user := range users[i] {
				if waiting[user]--; waiting[user] == 0 {
					then = append(then, ticketFor(user))
				}
			}
			return then
		}}
	}
	var first []ticket
	for i, n := range nodes {
		if len(n.deps) == 0 {
			first = append(first, ticketFor(i))
		}
	}
	p.swap("", first)
	active.Wait()
	return failures
}

// remainingPaths returns each node's cost plus that of its longest chain of dependents.
func remainingPaths(nodes []node, users [][]int) func(int) time.Duration {
	paths, known := make([]time.Duration, len(nodes)), make([]bool, len(nodes))
	var path func(i int) time.Duration
	path = func(i int) time.Duration {
		if !known[i] {
			for _, user := range users[i] {
				paths[i] = max(paths[i], path(user))
			}
			paths[i], known[i] = paths[i]+nodes[i].cost, true
		}
		return paths[i]
	}
	return path
}

// swap frees a slot and queues new work as one act, so that the new work competes for that slot.
func (p *pool) swap(freed string, queued []ticket) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if freed != "" {
		p.running--
		p.lanes[freed].running--
	}
	for _, t := range queued {
		if t.lane == "" {
			go func() { p.swap("", t.run()) }()
			continue
		}
		if p.lanes[t.lane] == nil {
			p.lanes[t.lane] = &lane{}
		}
		heap.Push(p.lanes[t.lane], t)
	}
	for p.limit == 0 || p.running < p.limit {
		var best *lane
		for _, l := range p.lanes {
			if l.Len() > 0 && l.running < laneWidth && (best == nil || l.ready[0].priority > best.ready[0].priority) {
				best = l
			}
		}
		if best == nil {
			return
		}
		t := heap.Pop(best).(ticket)
		p.running++
		best.running++
		go func() { p.swap(t.lane, t.run()) }()
	}
}

func newPool(limit int) *pool { return &pool{limit: limit, lanes: map[string]*lane{}} }

// acyclic drops the edges that close a cycle. Resources left from different
// deploys may have depended on each other both ways.
func acyclic(nodes []node) []node {
	const open, closed = 1, 2
	marks := make([]int8, len(nodes))
	var visit func(i int)
	visit = func(i int) {
		marks[i] = open
		kept := nodes[i].deps[:0]
		for _, dep := range nodes[i].deps {
			if marks[dep] == 0 {
				visit(dep)
			}
			if marks[dep] == closed {
				kept = append(kept, dep)
			}
		}
		nodes[i].deps, marks[i] = kept, closed
	}
	for i := range nodes {
		if marks[i] == 0 {
			visit(i)
		}
	}
	return nodes
}
