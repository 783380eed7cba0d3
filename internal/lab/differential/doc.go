// Package differential tests the comparison of hidden inputs with the real Terraform as the judge.
//
// Each case is a random expression over one data source. It feeds a provisioner, or a string that also
// holds an unknown value, so no plan shows its result. The test plans, changes one part of the data source,
// plans again, and applies both plans. If the two applies got different values, tfreplan must have refused.
// If they got the same value, a refusal was needless.
//
// idioms_test.go has written cases, each of which must get the exact verdict.
//
// `make test-differential` runs it in full.
package differential
