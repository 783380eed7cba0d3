package renew_test

import (
	"fmt"
	"log"
	"os"

	"github.com/tfreplan/tfreplan/pkg/planfile"
	"github.com/tfreplan/tfreplan/pkg/renew"
)

func read(path string) (*planfile.Plan, []byte) {
	file, err := os.ReadFile(path)
	if err != nil {
		log.Fatal(err)
	}
	plan, err := planfile.Parse(file)
	if err != nil {
		log.Fatal(err)
	}
	return plan, file
}

// A fresh plan has matched the approved one, and lends it its token.
func Example() {
	approved, approvedFile := read("../../testdata/plans/approved.tfplan")
	fresh, freshFile := read("../../testdata/plans/fresh.tfplan")

	plan := renew.New(approved, approvedFile, renew.Options{})
	if err := plan.TakeFrom(fresh, freshFile, true); err != nil {
		log.Fatal(err)
	}
	renewed, err := plan.Bytes()
	fmt.Println(plan.Exchanged(), len(renewed) > 0, err)
	for _, login := range plan.Logins() {
		fmt.Println(login.Provider, login.KeptAlive, login.Source)
	}
	// Output:
	// true true <nil>
	// kubernetes true data.external.auth
}
