terraform {
  required_providers {
    kubectl = { source = "registry.terraform.io/hashicorp/kubectl" }
  }
}

provider "kubectl" {
  host                   = local.host
  cluster_ca_certificate = local.ca
  token                  = local.token
  load_config_file       = false
}
