# Tells Argo CD how to read the status of Fission's kinds. Merge it into the ConfigMap argocd-cm.
apiVersion: v1
kind: ConfigMap
metadata:
  name: argocd-cm
data:
  resource.customizations: |
    "fission.io/*":
      health.lua: |
        if obj.status ~= nil and obj.status.observedGeneration == obj.metadata.generation then
          for _, condition in ipairs(obj.status.conditions or {}) do
            if condition.type == "Ready" then
              local health = {True = "Healthy", False = "Degraded", Unknown = "Progressing"}
              return {status = health[condition.status], message = condition.message}
            end
          end
        end
        return {status = "Progressing", message = "Meitner has not looked at this change yet"}
