//go:build long

package main

import (
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/tfreplan/tfreplan/internal/lab"
)

// TestLong waits for real 15-minute tokens to expire, which takes three quarters of an hour.
func TestLong(t *testing.T) {
	lab.Need(t, "current")
	testscript.Run(t, scriptParams("long", &lab.Terraform))
}
