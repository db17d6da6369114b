apiVersion: v2
name: aws-iam-authenticator
description: Lets people and nodes log in to Kubernetes with AWS IAM credentials
type: application
version: 0.1.0
