package address

import (
	"fmt"
	"io"
	"os"
	"strings"
)

const byteOrderMark = "\uFEFF"

func readText(path string, maxBytes int64) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxBytes+1))
	if err != nil {
		return "", err
	}
	if int64(len(data)) > maxBytes {
		return "", fmt.Errorf("%s is larger than %d MiB", path, maxBytes>>20)
	}
	return string(data), nil
}

// lineFields splits a line into words, up to the first of the comment characters.
func lineFields(line, commentChars string) []string {
	if start := strings.IndexAny(line, commentChars); start >= 0 {
		line = line[:start]
	}
	return strings.Fields(strings.TrimPrefix(line, byteOrderMark))
}
