# The least that Runyard needs of a cluster. `kubectl apply -f` it, then see docs/kubernetes.md.
apiVersion: v1
kind: Namespace
metadata:
  name: runyard-access
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: runyard
  namespace: runyard-access
automountServiceAccountToken: false
---
apiVersion: v1
kind: Secret
metadata:
  name: runyard-token
  namespace: runyard-access
  annotations:
    kubernetes.io/service-account.name: runyard
type: kubernetes.io/service-account-token
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: runyard
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch]
  # Everyone's pods are read, to count what they hold of the nodes. A patch removes our finalizer.
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, list, watch, patch, delete]
  # How the server reaches a pod. Over WebSocket it is a get, which newer clusters check as a create too.
  - apiGroups: [""]
    resources: [pods/portforward]
    verbs: [get, create]
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
  - apiGroups: [""]
    resources: [services]
    verbs: [create, list, delete]
  # For workspaces and nodes' caches. Runyard makes no PersistentVolume, which could open a node's own disk.
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [create, list, delete]
  # No Secret can be read.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create, delete]
  - apiGroups: [""]
    resources: [namespaces, configmaps]
    verbs: [create]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: runyard
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: runyard}
subjects:
  - {kind: ServiceAccount, name: runyard, namespace: runyard-access}
---
# RBAC cannot name namespaces that do not exist yet, and whoever can make a pod anywhere owns the cluster.
# This confines the account's writes to its own namespaces, where privileged pods are refused.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: runyard
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: ["", networking.k8s.io]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE, DELETE]
        resources: ["*"]
      - apiGroups: [""]
        apiVersions: ["*"]
        operations: [CONNECT]
        resources: [pods/portforward]
  matchConditions:
    - name: is-runyard
      expression: request.userInfo.username == "system:serviceaccount:runyard-access:runyard"
  validations:
    - expression: >-
        (request.resource.resource == "namespaces" ? request.name : request.namespace).startsWith("runyard-org-")
      message: Runyard writes only in namespaces named runyard-org-*
    - expression: >-
        request.resource.resource != "namespaces" ||
        object.metadata.?labels[?"pod-security.kubernetes.io/enforce"].orValue("") == "baseline"
      message: Runyard's namespaces must enforce the baseline pod security standard
    - expression: >-
        request.resource.resource != "services" || request.operation != "CREATE" ||
        (object.spec.?clusterIP.orValue("") == "None" && !has(object.spec.externalIPs))
      message: Runyard's Services must be headless
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: runyard
spec:
  policyName: runyard
  validationActions: [Deny]
