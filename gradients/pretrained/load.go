package pretrained

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/internal/format/hubname"
	"github.com/gonabla/gonabla/internal/format/safetensors"
	"github.com/gonabla/gonabla/internal/option"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
	_ "github.com/gonabla/gonabla/runtime/vfs/hf"  // hf://
	_ "github.com/gonabla/gonabla/runtime/vfs/web" // https://
)

// A task is what a head is for. It is the end of the name of a class in transformers.
type task string

const (
	noTask                 task = ""
	causalLM               task = "ForCausalLM"
	maskedLM               task = "ForMaskedLM"
	sequenceClassification task = "ForSequenceClassification"
	tokenClassification    task = "ForTokenClassification"
	questionAnswering      task = "ForQuestionAnswering"
	imageClassification    task = "ForImageClassification"
)

// An architecture is a model_type of transformers.
type architecture struct {
	// class begins the names of its classes, and prefix the keys of its body in a file that has a head too.
	class, prefix string
	tasks         []task
	// decoder is set if each token sees only those before it.
	decoder bool
	// build reads the body, and the head for a task.
	build func(c *config, body, head weights, t task) (nn.Layer, nn.Layer)
}

var (
	decoderTasks = []task{causalLM, sequenceClassification, tokenClassification}
	encoderTasks = []task{maskedLM, sequenceClassification, tokenClassification, questionAnswering}
	imageTasks   = []task{imageClassification}

	architectures = map[string]*architecture{
		"gpt2":       {"GPT2", "transformer.", decoderTasks, true, buildGPT2},
		"llama":      {"Llama", "model.", decoderTasks, true, buildLlama},
		"mistral":    {"Mistral", "model.", decoderTasks, true, buildLlama},
		"qwen2":      {"Qwen2", "model.", decoderTasks, true, buildLlama},
		"bert":       {"Bert", "bert.", encoderTasks, false, buildBERT},
		"distilbert": {"DistilBert", "distilbert.", encoderTasks, false, buildDistilBERT},
		"resnet":     {"ResNet", "resnet.", imageTasks, false, buildResNet},
		"vit":        {"ViT", "vit.", imageTasks, false, buildViT},
	}
)

// classFor returns the name of the class in transformers that has the head for a task.
func (a *architecture) classFor(t task) string {
	switch {
	case t == noTask:
		return a.class + "Model"
	case t == causalLM && a.class == "GPT2":
		return "GPT2LMHeadModel"
	}
	return a.class + string(t)
}

// Load builds the model in a folder, at any URI, such as "hf://openai-community/gpt2". The folder has
// config.json, and model.safetensors or its shards. The model is on the default device, and not in
// training mode. A setting that is not implemented is an error, and so is a weight that is missing or left over.
//
// It takes the options [As], [Classifier], [TokenClassifier] and [NoHead].
func Load(uri string, options ...Option) (model *Model, err error) {
	err = attempt("Load", uri, func() (err error) {
		s := settings{dtype: tensor.Float32}
		option.Apply("", &s, options, "As", "Classifier", "TokenClassifier", "NoHead")
		o, err := readOrigin(uri, s)
		if err != nil {
			return hubname.Suggest(uri, err)
		}
		location, err := safetensors.Locate(uri)
		if err != nil {
			return err
		}
		return safetensors.WithWeights(location, func(file *safetensors.File) error {
			model = o.build(file, s)
			return nil
		})
	})
	return model, err
}

// attempt runs f where no tape sees it, and gives its error or panic the op and the URI.
func attempt(op, uri string, f func() error) error {
	err := func() (err error) {
		defer status.Catch(&err)
		if uri == "" {
			raw.Failf("", "the URI is empty")
		}
		unrecorded(devices.Default(), func() { err = f() })
		return err
	}()
	if err == nil {
		return nil
	}
	if !strings.Contains(err.Error(), uri) {
		err = fmt.Errorf("%s: %w", uri, err)
	}
	return status.Errorf(status.CodeOf(err), "pretrained."+op, "%w", err)
}

// unrecorded runs f on a device, where no tape or trace sees it.
func unrecorded(device *devices.Device, f func()) {
	if !scope.Flush() {
		raw.Failf("", "a function from graph.Trace would not do this when it is called; trace Forward instead")
	}
	raw.Unhandled(func() {
		if device == devices.Default() {
			f()
		} else {
			devices.On(device, f)
		}
	})
}

func readOrigin(folder string, s settings) (o *origin, err error) {
	o = &origin{padding: -1}
	if o.config, err = readConfig(folder, configName); err != nil {
		return nil, err
	}
	c := o.config
	if !c.has("model_type") {
		raw.Failf("", "%s has no model_type, so it is not that of a transformers model", configName)
	}
	if o.architecture = architectures[c.text("model_type", "")]; o.architecture == nil {
		var known []any
		for _, name := range slices.Sorted(maps.Keys(architectures)) {
			known = append(known, name)
		}
		c.unsupported("model_type", known...)
	}
	c.only("quantization_config")
	c.only("pruned_heads")
	c.only("add_cross_attention", false)
	if ids := c.tokens("pad_token_id"); len(ids) > 0 {
		o.padding = ids[0]
	}
	o.chooseTask(s)
	if slices.Contains(o.architecture.tasks, imageClassification) {
		o.preprocessor, err = readConfig(folder, preprocessorName)
	} else if o.task == causalLM {
		o.generation, err = readConfig(folder, generationName)
	}
	return o, err
}

func (o *origin) chooseTask(s settings) {
	a, c := o.architecture, o.config
	if s.task != nil {
		if o.task, o.labels = *s.task, s.labels; o.task == sequenceClassification && a.tasks[0] == imageClassification {
			o.task = imageClassification
		}
		if o.task != noTask && !slices.Contains(a.tasks, o.task) {
			raw.Failf("", "a model of images has no tokens to classify; use Classifier")
		}
		return
	}
	if classes := get[[]string](c, "architectures", nil, "a list of names"); len(classes) > 0 && classes[0] != a.classFor(noTask) {
		i := slices.IndexFunc(a.tasks, func(t task) bool { return a.classFor(t) == classes[0] })
		if i < 0 {
			panic(status.Errorf(status.Unimplemented, "", "the head of %.100s is not implemented; load the rest with the option NoHead or Classifier", classes[0]))
		}
		o.task = a.tasks[i]
	}
	if o.task == sequenceClassification || o.task == tokenClassification || o.task == imageClassification {
		o.labels = labelsOf(c)
	}
}

func labelsOf(c *config) (labels []string) {
	const mostLabels = 1 << 20
	names := c.object("id2label")
	count := len(names.values)
	if count == 0 {
		if count = c.size("num_labels", 2); count > mostLabels {
			c.refuse("num_labels", fmt.Sprint("over the limit of ", mostLabels))
		}
	}
	for i := range count {
		if len(names.values) > 0 && !names.has(strconv.Itoa(i)) {
			c.refuse("id2label", fmt.Sprint("which has no name for class ", i))
		}
		labels = append(labels, names.text(strconv.Itoa(i), fmt.Sprint("LABEL_", i)))
	}
	return labels
}

func (o *origin) build(file *safetensors.File, s settings) *Model {
	r := newReader(file, s.dtype)
	r.labels, r.newHead = o.labels, s.labels != nil
	body := weights{reader: r}
	if slices.ContainsFunc(file.Entries, func(e safetensors.Entry) bool { return strings.HasPrefix(e.Name, o.architecture.prefix) }) {
		body.from = o.architecture.prefix
	}
	if o.task != noTask {
		body.to = o.architecture.prefix
	}
	m := &Model{origin: func() *origin { return o }}
	m.Body, m.Head = o.architecture.build(o.config, body, weights{reader: r}, o.task)
	r.needAllRead(body.from)
	o.stored = r.stored
	nn.SetTraining(m, false)
	return m
}
