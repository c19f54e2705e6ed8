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
	webLine = regexp.MustCompile(`(?m)^[ \t]*web[ \t]*:(.*)`)
	// The bytes that Windows adds to ASCII: a byte-order mark, and the zeros of UTF-16.
	windowsBytes = strings.NewReplacer("\xef\xbb\xbf", "", "\xff\xfe", "", "\xfe\xff", "", "\x00", "")
	separators   = regexp.MustCompile(`&&|\|\||;`)
)

// A webCommand is the programs that a Procfile's web line starts, in order, as it spells them.
type webCommand []string

func readWebCommand() (webCommand, error) {
	text, err := os.ReadFile("Procfile")
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	match := webLine.FindStringSubmatch(windowsBytes.Replace(string(text)))
	if match == nil {
		return nil, err
	}
	var web webCommand
	for _, step := range separators.Split(match[1], -1) {
		for _, word := range strings.Fields(step) {
			if word != "exec" && word != "env" && !strings.Contains(word, "=") {
				web = append(web, word)
				break
			}
		}
	}
	return web, nil
}

// runs returns the programs that it starts by the names that Heroku gives them.
func (web webCommand) runs(programs []program) []program {
	var found []program
	for _, word := range web {
		for _, p := range programs {
			if filepath.Base(word) == p.name && !slices.Contains(found, p) {
				found = append(found, p)
			}
		}
	}
	return found
}

// last returns the step that serves, if there is any.
func (web webCommand) last() webCommand { return web[max(len(web)-1, 0):] }

// executable returns the path of the last program, if that is a path within the project.
func (web webCommand) executable() string {
	if len(web) == 0 {
		return ""
	}
	last := web[len(web)-1]
	if !strings.Contains(last, "/") || !filepath.IsLocal(last) || filepath.Ext(last) == ".sh" {
		return ""
	}
	return filepath.Clean(last)
}
