package config

import (
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxConfigBytes = 16 << 20

var errTooLarge = errors.New("is larger than 16 MiB; check that it is the right file")

// Digest identifies a file's content.
type Digest [sha256.Size]byte

// DigestFile returns the digest of what path holds now, through any symlink.
func DigestFile(path string) (Digest, error) {
	raw, err := readLimited(path)
	return sha256.Sum256(raw), err
}

func readLimited(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	raw, err := io.ReadAll(io.LimitReader(f, maxConfigBytes+1))
	if len(raw) > maxConfigBytes {
		return nil, fmt.Errorf("%s %w", path, errTooLarge)
	}
	return raw, err
}

func toUTF8(raw []byte) ([]byte, error) {
	text, _, err := transform.Bytes(transform.Chain(unicode.BOMOverride(transform.Nop), encoding.UTF8Validator), raw)
	if err != nil {
		lines := strings.Split(string(text), "\n")
		return nil, fmt.Errorf("line %d, column %d: the text is not UTF-8; save it as UTF-8", len(lines), len(lines[len(lines)-1])+1)
	}
	return text, nil
}

func fromBase64(text string) ([]byte, error) {
	raw, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(text), ""))
	if err != nil {
		return nil, fmt.Errorf("%w; encode the value with base64", err)
	}
	if len(raw) > maxConfigBytes {
		return nil, fmt.Errorf("the value %w", errTooLarge)
	}
	return raw, nil
}
