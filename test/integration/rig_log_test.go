package integration_test

import (
	"bytes"
	"strings"
	"sync"
)

type logBuffer struct {
	mu   sync.Mutex
	buf  bytes.Buffer
	read int
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.String()
}

// unread returns what has been written since its last call.
func (b *logBuffer) unread() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	text := string(b.buf.Bytes()[b.read:])
	b.read = b.buf.Len()
	return text
}

func (b *logBuffer) count(text string) int { return strings.Count(b.String(), text) }
