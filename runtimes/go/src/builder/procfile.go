package main

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var (
	// The bytes that Windows adds to ASCII: a byte-order mark, and the zeros of UTF-16.
	windowsBytes = strings.NewReplacer("\xef\xbb\xbf", "", "\xff\xfe", "", "\xfe\xff", "", "\x00", "")
	separators   = regexp.MustCompile(`&&|\|\||;`)
)

// A procfileLine is the programs that one line of a Procfile starts, in order, as it spells them.
type procfileLine []string

func readProcfileLine(name string) (procfileLine, error) {
	text, err := os.ReadFile("Procfile")
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	pattern := regexp.MustCompile(`(?m)^[ \t]*` + name + `[ \t]*:(.*)`)
	match := pattern.FindStringSubmatch(windowsBytes.Replace(string(text)))
	if match == nil {
		return nil, err
	}
	var line procfileLine
	for _, step := range separators.Split(match[1], -1) {
		for _, word := range strings.Fields(step) {
			if word != "exec" && word != "env" && !strings.Contains(word, "=") {
				line = append(line, word)
				break
			}
		}
	}
	return line, nil
}

// runs returns the programs that it starts by the names that Heroku gives them.
func (line procfileLine) runs(programs []program) []program {
	var found []program
	for _, word := range line {
		for _, p := range programs {
			if filepath.Base(word) == p.name && !slices.Contains(found, p) {
				found = append(found, p)
			}
		}
	}
	return found
}

// last returns the step that serves, if there is any.
func (line procfileLine) last() procfileLine { return line[max(len(line)-1, 0):] }

// executable returns the path of the last program, if that is a path within the project.
func (line procfileLine) executable() string {
	if len(line) == 0 {
		return ""
	}
	last := line[len(line)-1]
	if !strings.Contains(last, "/") || !filepath.IsLocal(last) || filepath.Ext(last) == ".sh" {
		return ""
	}
	return filepath.Clean(last)
}
