package drift

import (
	"slices"
	"strings"

	"github.com/tfreplan/tfreplan/internal/value"
)

// This file holds what the comparison knows about providers. One more case is one more row.

// identityPaths are where an object keeps what tells it from another one of the same name.
var identityPaths = []value.Path{{"id"}, {"uid"}, {"live_uid"}, {"metadata", "uid"}, {"metadata", "0", "uid"}, {"object", "metadata", "uid"}}

// bookkeeping lists the attributes that a server keeps up by itself. No configuration sets them,
// so an apply cannot put an old value of one back. A row holds for the resource types that start
// with its prefix, and a path includes all that is below it.
var bookkeeping = []struct {
	typePrefix string
	paths      []string
}{
	{"", []string{"metadata.0.resource_version", "metadata.resource_version", "metadata.resourceVersion"}}, // any write by anyone raises it
	{"kubernetes_", []string{"metadata.0.generation", "status"}},
	{"kubernetes_manifest", []string{
		"object.metadata.resourceVersion", "object.metadata.generation", "object.metadata.managedFields", "object.status",
	}},
	{"kubectl_", []string{"live_resource_version", "resource_version"}},
	{"aws_eks_", []string{"status", "modified_at", "platform_version"}},
	{"aws_lambda_function", []string{"last_modified"}},
	{"aws_iam_policy", []string{"attachment_count"}},
}

// isBookkeeping reports whether a path of a resource type is in the bookkeeping table.
func isBookkeeping(resourceType string, path value.Path) bool {
	for _, row := range bookkeeping {
		under := func(listed string) bool { return value.HasPrefix(path, strings.Split(listed, ".")) }
		if strings.HasPrefix(resourceType, row.typePrefix) && slices.ContainsFunc(row.paths, under) {
			return true
		}
	}
	return false
}

// liveCopies names the attribute into which a provider reads an object back, where that is not the
// attribute that an update changes. Any update of such an object sends all of it.
var liveCopies = map[string]string{"kubectl_manifest": "live_manifest_incluster"}

// isWriteOnlyName knows the providers' convention. A plan stores such an argument as null.
func isWriteOnlyName(name string) bool {
	return strings.HasSuffix(name, "_wo") || strings.Contains(name, "write_only")
}

// replacedLikeAnUpdate are the resource types that have no update, and whose replace does no
// more than write a file again.
var replacedLikeAnUpdate = map[string]bool{"local_file": true, "local_sensitive_file": true}

// providerDefaults lists the attributes in which a provider merges one of an object's own
// arguments with a setting of the provider, as tags_all holds both tags and default_tags.
var providerDefaults = map[string]struct{ argument, setting string }{
	"tags_all":         {"tags", "default_tags"},     // aws
	"terraform_labels": {"labels", "default_labels"}, // google
	"effective_labels": {"labels", "default_labels"},
}

// locatesNothing are the provider settings that have no bearing on which account, region or
// cluster the provider talks to. Any other setting may.
var locatesNothing = []string{
	"default_tags", "ignore_tags", "default_labels", "ignore_annotations", "ignore_labels", "user_agent", "request_reason", "max_retries",
}

// identitySources are the data sources that return who is calling.
var identitySources = []string{
	"aws_caller_identity", "aws_iam_session_context", "azurerm_client_config", "azuread_client_config", "google_client_openid_userinfo",
}

// unmarkedCopies lists the attributes in which a provider repeats an object's arguments,
// secrets included, without marking them as sensitive.
var unmarkedCopies = map[string][]string{
	"kubernetes_manifest": {"object"},
	"helm_release":        {"metadata", "manifest", "resources"},
	"kubectl_manifest":    {"yaml_body_parsed"},
	"terraform_data":      {"output"},
}
