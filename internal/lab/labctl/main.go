// Command labctl lets a script control its role and endpoint in the lab. See lab.Ctl.
package main

import "github.com/tfreplan/tfreplan/internal/lab"

func main() { lab.Ctl() }
