// Every block here trips a rule on purpose.
terraform {
  required_providers {
    idle = {
      source  = "example/idle"
      version = "1.0.0"
    }
  }
}

variable "regions" {
  default = ["north", "south"]
}

variable "token" {
  type      = string
  default   = "not-a-real-token"
  sensitive = true
}

variable "forgotten" {}

locals {
  sizes  = { small = 1, large = 2, small = 3 }
  unused = "nobody reads this"
}

resource "acme_queue" "BadName" {
  count  = var.regions == [] ? 0 : 2
  region = var.regions.0
  size   = lookup(local.sizes, "small")
  token  = "${var.token}"
}

module "child" {
  source = "./child"
  count  = 3
  label  = "${var.regions[1]}"
}

module "unpinned" {
  source = "git::https://example.com/network.git"
}

module "unversioned" {
  source = "example/network/acme"
}

output "queues" {
  value = acme_queue.BadName.*.id
}
