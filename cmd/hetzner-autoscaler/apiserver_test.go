package main

import (
	"cmp"
	"net/http"
	"strconv"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/streaming"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
	restwatch "k8s.io/client-go/rest/watch"
)

var (
	protobuf, _ = runtime.SerializerInfoForMediaType(scheme.Codecs.SupportedMediaTypes(), runtime.ContentTypeProtobuf)
	encoder     = scheme.Codecs.WithoutConversion().EncoderForVersion(protobuf.Serializer, nil)
)

// apiServer lists and watches made-up Nodes and pods, as hard as a real one
// would: the first watch of a kind sends every object again and then expires,
// so that a client has to list once more beside all that it holds.
type apiServer struct {
	http.ServeMux
	unsettled atomic.Int32
}

// newAPIServer serves the Nodes of the servers 1 to nodes, and spreads the pods over them.
func newAPIServer(nodes, pods int) *apiServer {
	s := &apiServer{}
	s.serve("/api/v1/nodes", servedKind{
		&corev1.NodeList{}, nodes, func(i int) runtime.Object { return largeNode(1 + i) },
	})
	s.serve("/api/v1/pods", servedKind{
		&corev1.PodList{}, pods, func(i int) runtime.Object { return largePod(i, 1+i%nodes) },
	})
	s.serve("/apis/policy/v1/poddisruptionbudgets", servedKind{&policyv1.PodDisruptionBudgetList{}, pods / 25, budget})
	s.serve("/api/v1/persistentvolumes", servedKind{&corev1.PersistentVolumeList{}, 0, nil})
	return s
}

// settled reports whether every kind has been listed twice, and is watched again.
func (s *apiServer) settled() bool { return s.unsettled.Load() == 0 }

func (s *apiServer) serve(path string, k servedKind) {
	var watches atomic.Int32
	s.unsettled.Add(1)
	s.HandleFunc("GET "+path, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", runtime.ContentTypeProtobuf)
		if r.FormValue("watch") == "" {
			_ = encoder.Encode(k.page(r), w) // A client that has left is no fault.
			return
		}
		switch watches.Add(1) {
		case 1:
			k.replay(w)
			return
		case 2:
			s.unsettled.Add(-1)
		}
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	})
}

type servedKind struct {
	emptyList runtime.Object
	count     int
	object    func(i int) runtime.Object
}

func (k servedKind) page(r *http.Request) runtime.Object {
	from, _ := strconv.Atoi(r.FormValue("continue"))
	limit, _ := strconv.Atoi(r.FormValue("limit"))
	if r.FormValue("resourceVersion") == "0" {
		limit = 0 // A real one answers from its cache, which has no pages.
	}
	to := min(k.count, from+cmp.Or(limit, k.count))
	var items []runtime.Object
	for i := from; i < to; i++ {
		items = append(items, k.object(i))
	}
	page := k.emptyList.DeepCopyObject()
	_ = meta.SetList(page, items) // The items are of the list's kind.
	page.(metav1.ListInterface).SetResourceVersion("1")
	if to < k.count {
		page.(metav1.ListInterface).SetContinue(strconv.Itoa(to))
	}
	return page
}

func (k servedKind) replay(w http.ResponseWriter) {
	stream := protobuf.StreamSerializer
	events := restwatch.NewEncoder(streaming.NewEncoder(stream.NewFrameWriter(w), stream.Serializer), encoder)
	for i := range k.count {
		_ = events.Encode(&watch.Event{Type: watch.Modified, Object: k.object(i)})
	}
	_ = events.Encode(&watch.Event{Type: watch.Error, Object: &apierrors.NewResourceExpired("too old").ErrStatus})
}

// budget covers every fifth workload.
func budget(i int) runtime.Object {
	pod := largePod(25*i, 0)
	return &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.OwnerReferences[0].Name},
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: pod.Spec.TopologySpreadConstraints[0].LabelSelector},
		Status:     policyv1.PodDisruptionBudgetStatus{ExpectedPods: 5, DesiredHealthy: 4, DisruptionsAllowed: 1},
	}
}
