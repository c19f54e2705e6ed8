apiVersion: v2
name: meitner
description: A multi-tenant function platform that speaks Fission's resources
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.28.0-0"
