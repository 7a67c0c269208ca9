package kubeview

import "maps"

// Usable returns what the Node has for movable pods: its allocatable, less the requests of the pods
// that every Node has.
func (n *Node) Usable() Resources {
	usable := maps.Clone(n.Allocatable)
	for _, pod := range n.Pods {
		for _, request := range pod.requests {
			if name := request.name.Value(); !pod.Movable() && usable[name] > 0 {
				usable[name] = max(usable[name]-request.amount, 0)
			}
		}
	}
	return usable
}
