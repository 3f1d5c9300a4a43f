# Joiner's Helm release. It is a module of its own so that it can live in another state than the cluster:
# a provider that is configured from a cluster in the same state breaks when that cluster is replaced.

terraform {
  required_version = ">= 1.5"
  required_providers {
    helm = { source = "hashicorp/helm", version = ">= 3.0" }
  }
}

locals {
  values = {
    controller = { image = var.image }
    settings = {
      clusterName       = var.aws.cluster_name
      region            = var.aws.region
      interruptionQueue = var.aws.interruption_queue
    }
    serviceAccount = {
      name        = var.aws.service_account
      annotations = var.aws.irsa_role_arn == null ? {} : { "eks.amazonaws.com/role-arn" = var.aws.irsa_role_arn }
    }
  }
}

resource "helm_release" "joiner" {
  name             = "joiner"
  namespace        = var.aws.namespace
  create_namespace = true
  chart            = coalesce(var.chart, "${path.module}/../../chart")
  values           = concat([yamlencode(local.values)], var.values)
  wait             = var.wait
}

output "notes" {
  description = "The chart's notes, which name any values that have no effect."
  value       = helm_release.joiner.metadata.notes
}
