// Package eval works out what the expressions in a plan's configuration stand for.
//
// A plan does not show everything that its apply will act on. It holds nothing of a provisioner or
// of a provider's settings, and of a string with one unknown part it says only "known after apply".
// It does hold the configuration, the variables and the result of each data source, which is enough
// to work those values out. The rule is:
//
//	What is wholly known is computed, by HCL and go-cty. What is not known is kept as a formula
//	that names every part that could reach it.
//
// Either is a [Term]. If an expression gives the [Same] term under two sets of [Inputs], then the
// apply gets the same value from it under both.
//
// # An example
//
//	locals { account = split(":", data.aws_caller_identity.me.arn)[4] }
//
//	resource "aws_iam_role" "app" {
//	  name = "${local.account}-${random_id.suffix.hex}"
//	}
//
// The plan has no name for the role, because the suffix is not made yet. Under three ARNs, the name is:
//
//	arn:aws:sts::111:assumed-role/ci/run-1    template("111", "-", random_id.suffix.hex)
//	arn:aws:sts::111:assumed-role/ci/run-2    template("111", "-", random_id.suffix.hex)
//	arn:aws:sts::999:assumed-role/ci/run-2    template("999", "-", random_id.suffix.hex)
//
// The first two are the same term, so a new session changes nothing. The third is another one. Each term
// also remembers where it came from, so a [Search] can say that data.aws_caller_identity.me.arn is why.
// That memory only explains: whether two terms are the same never depends on it.
//
// # Where we cannot be sure
//
// Doubt gives a formula. That covers a function that is not in our table, one that reads a file or the
// clock, an error, and what is over the budget.
//
// A plan does not hold the types of its values: it stores a set like a list, and a map like an object. We take each
// value for what it looks like, and keep a formula where configurations commonly observe the difference: in
// data.x.y.ids == ["a"], and in the key of a for expression over ids. Nor do we imitate the conversions that a
// conditional makes, as from 1 to "1", so an == between two types is a formula too. Where a type decides
// in some other way, the comparison can miss that an input has changed. The apply has the approved input all the same.
//
// # Time
//
// A [World] computes each local, variable and output once for a module instance, and only when it is asked
// for. A term shares its parts with the terms that it is made of, and is compared by a digest that is computed once.
// A function that each instance of a block calls on a whole collection, as in setsubtract(local.all, [each.key]), takes
// quadratic time, as it does in Terraform.
package eval
