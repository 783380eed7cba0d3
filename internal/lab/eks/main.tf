# A stack as EKS users write it. Only the aws provider's settings are the lab's: with
# them, aws_eks_cluster_auth signs its token offline.
terraform {
  required_providers {
    aws        = { source = "registry.terraform.io/hashicorp/aws" }
    kubernetes = { source = "registry.terraform.io/hashicorp/kubernetes" }
    helm       = { source = "registry.terraform.io/hashicorp/helm" }
  }
}

variable "lab" {
  type = object({ host = string, ca = string, access_key = string, control = string })
}

variable "roles" {
  default = ["nodes"]
}

provider "aws" {
  region                      = "eu-west-1"
  access_key                  = var.lab.access_key
  secret_key                  = "made-up"
  skip_credentials_validation = true
  skip_requesting_account_id  = true
  skip_metadata_api_check     = true
  endpoints {
    sts = var.lab.control
  }
}

data "aws_eks_cluster_auth" "main" {
  name = "main"
}

provider "kubernetes" {
  host                   = var.lab.host
  cluster_ca_certificate = var.lab.ca
  token                  = data.aws_eks_cluster_auth.main.token
}

provider "helm" {
  kubernetes = {
    host                   = var.lab.host
    cluster_ca_certificate = var.lab.ca
    token                  = data.aws_eks_cluster_auth.main.token
  }
}

resource "kubernetes_cluster_role_v1" "viewer" {
  metadata {
    name = "viewer"
  }
  rule {
    api_groups = [""]
    resources  = ["pods"]
    verbs      = ["get", "list"]
  }
}

resource "kubernetes_config_map_v1" "aws_auth" {
  metadata {
    name      = "aws-auth"
    namespace = "kube-system"
  }
  data = {
    mapRoles = join("", [for role in var.roles : "- rolearn: arn:aws:iam::123456789012:role/${role}\n  username: ${role}\n"])
  }
}

resource "helm_release" "app" {
  name  = "app"
  chart = "${path.module}/chart"
}
