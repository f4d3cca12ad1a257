package view

import (
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/clipperhouse/displaywidth"

	"github.com/unfold/unfold/internal/event"
)

const (
	frameEvery = 100 * time.Millisecond
	// stillEvery is how often a log without a terminal says what is taking long. Some CI systems stop a silent job.
	stillEvery = 30 * time.Second
	maxRows    = 12
)

// Progress shows events as they happen: on a terminal with a live view of what
// is in flight below the log, and elsewhere as plain lines.
type Progress struct {
	screen Screen
	began  time.Time
	stop   chan struct{}

	mu          sync.Mutex
	done, total int
	flying      []event.Event
	drawn       []int // the width of each live row on the screen
	paused      bool
}

// NewProgress starts a view. Close it before writing anything else to the screen.
func NewProgress(screen Screen) *Progress {
	p := &Progress{screen: screen, began: time.Now(), stop: make(chan struct{})}
	every := stillEvery
	if screen.Terminal {
		every = frameEvery
	}
	go func() {
		ticker := time.NewTicker(every)
		defer ticker.Stop()
		for {
			select {
			case <-p.stop:
				return
			case <-ticker.C:
				p.tick()
			}
		}
	}()
	return p
}

// Show takes one event.
func (p *Progress) Show(e event.Event) {
	p.mu.Lock()
	defer p.mu.Unlock()
	s := p.screen
	message := s.Secrets.Text(e.Message)
	switch e.Kind {
	case event.Info:
		p.log(e, s.paint(plain, message))
	case event.Warning:
		p.log(e, s.paint(yellow, "warning: ")+s.paint(plain, message))
	case event.PhaseStarted:
		p.total += e.Total
	case event.TaskStarted, event.ResourceStarted:
		if p.flying = append(p.flying, e); !s.Terminal {
			p.log(e, s.paint(plain, p.doing(e)))
		}
	case event.TaskDone:
		p.land(e)
		p.log(e, s.paint(plain, s.Secrets.Text(e.Subject)+": "+message)+" "+s.paint(dim, short(e.Elapsed)))
	case event.ResourceDone, event.ResourceFailed:
		p.land(e)
		p.done++
		p.total = max(p.total, p.done)
		verb, c, tail := strings.TrimSuffix(e.Action, "e")+"ed", green, ""
		if e.Kind == event.ResourceFailed {
			verb, c, tail = "failed", red, ": "+s.paint(plain, message)
		}
		p.log(e, fmt.Sprintf("%s %s %s %s%s", s.paint(dim, fmt.Sprintf("[%d/%d]", p.done, p.total)), s.paint(c, verb),
			s.paint(plain, e.Subject), s.paint(dim, e.Type+" "+short(e.Elapsed)), tail))
	}
}

func (p *Progress) doing(e event.Event) string {
	if e.Kind == event.TaskStarted {
		return p.screen.Secrets.Text(e.Subject)
	}
	return strings.TrimSuffix(e.Action, "e") + "ing " + e.Subject + " " + e.Type
}

func (p *Progress) land(e event.Event) {
	if at := slices.IndexFunc(p.flying, func(f event.Event) bool { return f.Stack == e.Stack && f.Subject == e.Subject }); at >= 0 {
		p.flying = slices.Delete(p.flying, at, at+1)
	}
}

func (p *Progress) log(e event.Event, line string) {
	if e.Stack != "" {
		line = p.screen.paint(cyan, e.Stack) + " " + line
	}
	// Indented, a message's later lines cannot pass for lines of ours, or for a CI system's commands.
	_, _ = io.WriteString(p.screen, p.erase()+strings.ReplaceAll(line, "\n", "\n  | ")+"\n")
}

// erase returns what clears the live rows, allowing for a window that has since narrowed and wrapped them.
func (p *Progress) erase() string {
	if len(p.drawn) == 0 {
		return ""
	}
	columns, _ := p.screen.Size()
	rows := 0
	for _, width := range p.drawn {
		rows += max(1, (width+columns-1)/columns)
	}
	p.drawn = nil
	return fmt.Sprintf("\x1b[%dA\r\x1b[J", rows) // up, and clear all below
}

func (p *Progress) tick() {
	p.mu.Lock()
	defer p.mu.Unlock()
	s := p.screen
	if p.paused {
		return
	}
	if !s.Terminal {
		if len(p.flying) > 0 && time.Since(p.flying[0].Time) >= stillEvery {
			e := p.flying[0]
			p.log(e, s.paint(plain, fmt.Sprintf("still at work: %s, for %s (%d in flight)", p.doing(e), short(time.Since(e.Time)), len(p.flying))))
		}
		return
	}
	frame := p.erase()
	columns, height := s.Size()
	measure := displaywidth.Options{ControlSequences: true}
	for _, row := range p.rows(min(maxRows, height-3)) {
		row = measure.TruncateString(strings.ReplaceAll(row, "\n", " "), columns-1, "…")
		p.drawn = append(p.drawn, measure.String(row))
		frame += row + "\n"
	}
	_, _ = io.WriteString(s, frame)
}

// rows is the live view. The time comes first, so that a narrow window cuts off only the type.
func (p *Progress) rows(room int) []string {
	if len(p.flying) == 0 || room < 1 {
		return nil
	}
	s, elapsed := p.screen, time.Since(p.began)
	spinner := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
	head := fmt.Sprintf("%d in flight, %s", len(p.flying), short(elapsed.Truncate(frameEvery)))
	if p.total > 0 {
		head = fmt.Sprintf("%d/%d done, %s", p.done, p.total, head)
	}
	rows := []string{s.paint(cyan, string(spinner[int(elapsed/frameEvery)%len(spinner)])) + " " + s.paint(bold, head)}
	for _, e := range p.flying[:min(len(p.flying), room-1)] {
		rows = append(rows, s.paint(dim, fmt.Sprintf("%7.1fs", time.Since(e.Time).Seconds()))+" "+s.paint(plain, p.doing(e)))
	}
	return rows
}

// Pause clears the live view while do uses the screen.
func (p *Progress) Pause(do func()) {
	p.setPaused(true)
	defer p.setPaused(false)
	do()
}

func (p *Progress) setPaused(paused bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.paused = paused
	_, _ = io.WriteString(p.screen, p.erase())
}

var colours = regexp.MustCompile(`\x1b\[[0-9;]*m|\r`)

// Write passes on the output of a child process, such as the app, above the live view.
func (p *Progress) Write(text []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	_, err := io.WriteString(p.screen, p.erase()+p.screen.paint(plain, colours.ReplaceAllString(p.screen.Secrets.Text(string(text)), "")))
	return len(text), err
}

// Close ends the live view.
func (p *Progress) Close() {
	p.setPaused(true)
	close(p.stop)
}
