{{- $policy := (.Files.Glob "files/*.rego").AsConfig }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: exports-pdp
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: exports-pdp}
  template:
    metadata:
      labels: {app.kubernetes.io/name: exports-pdp}
      annotations: {policy-checksum: {{ sha256sum $policy | quote }}}
    spec:
      automountServiceAccountToken: false
      containers:
        - name: opa
          # Holdfast's image holds OPA too.
          image: {{ include "holdfast.image" .Values.holdfast.image | quote }}
          imagePullPolicy: {{ .Values.holdfast.image.pullPolicy }}
          command: [opa, run, --server, --skip-version-check, --authorization=basic]
          args: ["--addr=0.0.0.0:8181", --log-level=error, /etc/policy/api.rego, /etc/policy/exports.rego]
          readinessProbe:
            httpGet: {path: /health, port: 8181}
          resources:
            requests: {cpu: 50m, memory: 64Mi}
            limits: {memory: 256Mi}
          securityContext: {{- include "example.restricted" 65532 | nindent 12 }}
          volumeMounts:
            - {name: policy, mountPath: /etc/policy, readOnly: true}
      volumes:
        - {name: policy, configMap: {name: exports-pdp}}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: exports-pdp
data: {{- $policy | nindent 2 }}
---
apiVersion: v1
kind: Service
metadata:
  name: exports-pdp
spec:
  selector: {app.kubernetes.io/name: exports-pdp}
  ports:
    - {name: http, port: 8181}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: exports-pdp
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: exports-pdp}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 8181}]
      from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: exports}
