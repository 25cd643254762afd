apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - peerd.yaml
images:
  # Where you pushed the image.
  - name: peerd
    newName: registry.example.org/peerd
    newTag: 0.1.0
