terraform {
  required_providers {
    aws = { source = "registry.terraform.io/hashicorp/aws" }
  }
}

# The cluster knows only the role, so a token that is signed without assume_role is rejected.
provider "aws" {
  region                      = "eu-west-1"
  access_key                  = "runner"
  secret_key                  = "made-up"
  skip_credentials_validation = true
  skip_requesting_account_id  = true
  skip_metadata_api_check     = true
  assume_role {
    role_arn = "arn:aws:iam::123456789012:role/deploy"
  }
  endpoints {
    sts = "${var.lab_url}/sts"
    ecr = "${var.lab_url}/ecr"
  }
}

variable "lab_url" {}
