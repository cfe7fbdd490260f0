package tokenizer

import (
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tokenizer/internal/jinja"
)

// A Message is one turn of a chat.
type Message struct {
	// Role is "system", "user" or "assistant".
	Role    string `json:"role"`
	Content string `json:"content"`
}

// Chat returns the prompt for the assistant's reply to some messages, in the form that the model was
// trained on. It is [Tokenizer.ChatText] and then [Tokenizer.EncodePlain], since a template adds its own special tokens.
func (t *Tokenizer) Chat(messages ...Message) ([]int, error) {
	text, err := t.ChatText(messages)
	if err != nil {
		return nil, err
	}
	return t.EncodePlain(text), nil
}

// ChatText applies the model's chat template. It takes the options [NoReply] and [Var]. A template
// may refuse the messages, for instance if their roles do not alternate, and its reason is then in the error.
//
// For messages with more fields, such as tool calls, pass nil and Var("messages", yours).
func (t *Tokenizer) ChatText(messages []Message, options ...Option) (string, error) {
	const op = "Chat"
	t.loaded()
	variables := map[string]any{"add_generation_prompt": true, "tools": nil, "documents": nil}
	for role, token := range t.config.special {
		variables[role+"_token"] = token.Content
	}
	if len(messages) > 0 {
		variables["messages"] = messages
	}
	configure(op, settings{variables: variables}, options, "NoReply", "Var")
	source, found := t.config.templates["tool_use"]
	if !found || variables["tools"] == nil {
		source, found = t.config.templates["default"]
	}
	switch {
	case !found:
		return "", status.Errorf(status.FailedPrecondition, op, "the tokenizer has no chat template; use Encode, or a model that was tuned for chat, whose name often ends in Instruct")
	case variables["messages"] == nil:
		return "", status.Errorf(status.InvalidArgument, op, "there are no messages")
	}
	for i, message := range messages {
		if message.Role == "" {
			return "", status.Errorf(status.InvalidArgument, op, `message %d has no role; give it "system", "user" or "assistant"`, i)
		}
	}
	var text string
	template, err := jinja.Parse(source)
	if err == nil {
		text, err = template.Render(variables)
	}
	if err != nil {
		return "", status.Errorf(status.CodeOf(err), op, "%w", err)
	}
	return text, nil
}
