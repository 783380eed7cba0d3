//go:build unix

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfreplan/tfreplan/internal/lab"
)

// shape is a stack whose comparison takes quadratic time if any work is repeated for each of its parts.
type shape struct {
	name  string
	files map[string]string
	// input returns the data source's result for a stack of n parts.
	input func(n int, fresh bool) any
	// exit is what `tfreplan diff` has to end with.
	exit int
}

// shapeInput makes the input local.input, and gives the stack an unknown value.
const shapeInput = `
data "terraform_remote_state" "input" {
  backend = "local"
  config  = { path = "input.tfstate" }
}
resource "terraform_data" "first" {}
locals { input = jsondecode(data.terraform_remote_state.input.outputs.json) }
`

// numbered returns a map of n entries.
func numbered[V any](n int, entry func(i int) V) map[string]V {
	all := map[string]V{}
	for i := range n {
		all[fmt.Sprint("key-", i)] = entry(i)
	}
	return all
}

var shapes = []shape{{
	name: "Unknown values that each read one key of decoded JSON",
	files: map[string]string{"main.tf": `
resource "terraform_data" "each" {
  count = length(local.input.used)
  input = "${terraform_data.first.id}-${local.input.used["key-${count.index}"]}"
}`},
	input: func(n int, fresh bool) any {
		return map[string]any{"unused": fresh, "used": numbered(n, func(i int) int { return i })}
	},
}, {
	name:  "One element put at the front of a list",
	files: map[string]string{"main.tf": `resource "terraform_data" "list" { input = local.input }`},
	input: func(n int, fresh bool) any {
		list := make([]string, n+1)
		for i := range list {
			list[i] = fmt.Sprint("element-", i)
		}
		if fresh { // the length stays, so that each position differs
			return list[:n]
		}
		return list[1:]
	},
	exit: 3,
}, {
	name: "Resources that each hash one changed map",
	files: map[string]string{"main.tf": `
locals { n = length(local.input) }
resource "terraform_data" "each" {
  count = local.n
  provisioner "local-exec" { command = "echo ${count.index} ${sha256(jsonencode(local.input))}" }
}`},
	input: func(n int, fresh bool) any { return numbered(n, func(i int) string { return fmt.Sprint(i, fresh) }) },
	exit:  3,
}, {
	name: "Nested `for_each` modules",
	files: map[string]string{"main.tf": `
module "outer" {
  source   = "./outer"
  for_each = local.input
  groups   = each.value
}
resource "terraform_data" "all" { input = join(",", flatten([for m in module.outer : m.names])) }`, "outer/main.tf": `
variable "groups" { type = map(object({ used = number, unused = bool })) }
module "inner" {
  source   = "../inner"
  for_each = var.groups
  group    = each.value
}
output "names" { value = [for m in module.inner : m.name] }`, "inner/main.tf": `
variable "group" {}
resource "terraform_data" "this" {
  provisioner "local-exec" { command = "echo ${var.group.used}" }
}
output "name" { value = "${terraform_data.this.id}-${var.group.used}" }`},
	input: func(n int, fresh bool) any {
		return numbered(n/10, func(int) any {
			return numbered(10, func(i int) any { return map[string]any{"used": i, "unused": fresh} })
		})
	},
}}

// scaling compares two plans of each shape at 3,000 parts, beside the same at 300.
func (b *bench) scaling() error {
	for i, shape := range shapes {
		var commands [][][]string
		for _, n := range []int{3000, 300} {
			s := b.stack(fmt.Sprintf("shape-%d-%d", i, n))
			if err := b.planShape(s, shape, n); err != nil {
				return err
			}
			commands = append(commands, [][]string{{"tfreplan", "-chdir=" + s.Dir, "diff", "approved.tfplan", "fresh.tfplan"}})
		}
		// With no Terraform to be found, a refusal does not wait for `show -json`, which would hide our own time.
		alone := lab.Stack{Dir: b.work, Env: slices.DeleteFunc(slices.Clone(b.env), func(v string) bool { return strings.HasPrefix(v, "PATH=") })}
		err := b.compare(comparison{name: shape.name + ", 3,000", time: 12, memory: 12, stack: alone, ours: commands[0], baseline: commands[1], exit: shape.exit})
		if err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) planShape(s lab.Stack, shape shape, n int) (err error) {
	write := func(name, text string) error {
		path := filepath.Join(s.Dir, name)
		return errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644))
	}
	for name, text := range shape.files {
		err = errors.Join(err, write(name, text+"\n"))
	}
	err = errors.Join(err, write("input.tf", shapeInput), b.tf(s, "init"))
	for _, plan := range []string{"approved", "fresh"} {
		input, inputErr := json.Marshal(shape.input(n, plan == "fresh"))
		state := fmt.Sprintf(`{"version": 4, "serial": 1, "lineage": "input", "outputs": {"json": {"type": "string", "value": %q}}}`, input)
		err = errors.Join(err, inputErr, write("input.tfstate", state), b.tf(s, "plan", "-json", "-out="+plan+".tfplan"))
	}
	return err
}
