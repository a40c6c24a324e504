// Shots lives a scripted week through the real kernel, and takes a screenshot
// of every page of the web app on a phone and on a desktop.
//
// The week is a test, since it uses the tests' kernel and browser.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"

	"github.com/mull-agent/mull/cmd/trial"
)

func main() {
	all := flag.String("out", "dist/shots", "the folder for every screenshot")
	readme := flag.String("readme", "docs/images", "the folder for those that the docs show")
	flag.Parse()
	if err := run(*all, *readme); err != nil {
		fmt.Fprintln(os.Stderr, "FAILED:", err)
		os.Exit(1)
	}
	fmt.Printf("The screenshots are in %s, and those for the docs in %s.\n", *all, *readme)
}

func run(all, readme string) error {
	all, allErr := filepath.Abs(all)
	readme, readmeErr := filepath.Abs(readme)
	if err := errors.Join(allErr, readmeErr, os.MkdirAll(all, 0o755), os.MkdirAll(readme, 0o755)); err != nil {
		return err
	}
	return trial.Simulate(context.Background(), os.Stdout, "cmd/trial/shots", "TestWeek", "-args", "-shots", all, "-images",
		readme)
}
