// Package renew makes a copy of an approved plan that differs from it in credentials
// alone, so that the plan which people reviewed can be applied after its tokens have died.
// It works on the bytes of plan files, and starts nothing.
//
// Take this configuration, planned an hour ago:
//
//	data "aws_eks_cluster_auth" "main" { name = "prod" }
//	provider "kubernetes" { token = data.aws_eks_cluster_auth.main.token }
//
// The plan holds the result of the data source, with a token that has expired. A [Plan]
// can be given a live one in three ways:
//
//   - [Plan.TakeFrom] takes it from a fresh plan of the same configuration.
//   - [Plan.ReadAgain] makes Terraform read the data source again when the apply starts.
//   - [Plan.Put] takes it from a minting plan. That is a plan file, written by
//     [Source.MintingPlan], which reads the one data source and does nothing else.
//
// A token can also die during the apply. [Plan.UsePlugin] therefore replaces the
// provider's token argument by an exec plugin, which the provider runs whenever it needs a
// token. Whoever answers for the plugin gets new tokens from minting plans.
//
// [Plan.Bytes] writes the copy. It then compares the copy with the original, using code that
// is separate from the code that wrote it (see check.go), and fails if anything else differs.
package renew
