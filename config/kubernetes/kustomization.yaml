# Make the Secret `rappmcp` first; see docs/reference/deploy.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - deployment.yaml
  - services.yaml
  - volumes.yaml
configMapGenerator:
  - name: rappmcp
    files:
      - rappmcp.toml
    options:
      # Under one name, an edit is reloaded. A new name would replace the pod.
      disableNameSuffixHash: true
