"""Saves models' weights, and an input and the output of each, into a folder."""

import sys
from collections.abc import Callable

import torch
from safetensors.torch import load_file, save_file, save_model
from torch import Tensor, nn

folder = sys.argv[1]
torch.manual_seed(0)


def channels_last(x: Tensor) -> Tensor:
    return x.movedim(1, -1) if x.is_floating_point() and x.dim() > 2 else x


def save(name: str, model: nn.Module, x: Tensor, forward: Callable[[Tensor], Tensor] | None = None) -> None:
    for key, value in model.state_dict().items():
        if value.is_floating_point():
            value.copy_(torch.rand_like(value) + 0.5 if "running_var" in key else torch.randn_like(value) / 3)
    model.eval()
    with torch.no_grad():
        y = (forward or model)(x)
    save_file({key: value.clone() for key, value in model.state_dict().items()}, f"{folder}/{name}.safetensors")
    save_file(
        {"x": channels_last(x).contiguous(), "y": channels_last(y).contiguous()}, f"{folder}/{name}.io.safetensors"
    )


# Equal channels and sizes let weights fit in the wrong layout too.
save(
    "sequence",
    nn.Sequential(
        nn.Sequential(nn.Conv2d(3, 3, 3, padding=1), nn.BatchNorm2d(3), nn.ReLU(), nn.MaxPool2d(2)),
        nn.ConvTranspose2d(3, 6, 2, stride=2, groups=3),
        nn.Flatten(),
        nn.Dropout(),
        nn.BatchNorm1d(144),
        nn.Linear(144, 48),
        nn.RMSNorm(48),
        nn.Linear(48, 2),
    ),
    torch.randn(2, 3, 4, 6),
)
save(
    "signal",
    nn.Sequential(nn.Conv1d(3, 3, 3), nn.ConvTranspose1d(3, 3, 3), nn.Flatten(), nn.Linear(21, 2)),
    torch.randn(2, 3, 7),
)
save("colours", nn.Sequential(nn.Flatten(), nn.Linear(12, 2)), torch.randn(2, 3, 2, 2))

coder = nn.ModuleDict(
    {
        "conv": nn.Conv2d(1, 4, 3, padding=1),
        "fc_in": nn.Linear(24, 5),
        "fc_out": nn.Linear(5, 24),
        "norm": nn.BatchNorm1d(24),
        "up": nn.ConvTranspose2d(4, 2, 2, stride=2),
    }
)


def recode(x: Tensor) -> Tensor:
    code = coder["fc_in"](coder["conv"](x).flatten(1))
    image: Tensor = coder["up"](coder["norm"](coder["fc_out"](code)).view(-1, 4, 2, 3))
    return image


save("coder", coder, torch.randn(2, 1, 2, 3), recode)

text = nn.ModuleDict(
    {
        "embed": nn.Embedding(9, 48),
        "self_attn": nn.MultiheadAttention(48, 4, batch_first=True),
        "norm": nn.LayerNorm(48),
        "lstm": nn.LSTM(48, 6, num_layers=2, batch_first=True),
        "gru": nn.GRU(6, 6, batch_first=True),
    }
)
text.register_buffer("mask", torch.ones(3, 3))


def read(tokens: Tensor) -> Tensor:
    x = text["embed"](tokens)
    x = text["norm"](text["self_attn"](x, x, x)[0])
    states: Tensor = text["gru"](text["lstm"](x)[0])[0]
    return states.flatten(1)


save("text", nn.ModuleDict({"module": text}), torch.randint(9, (2, 5)), read)


# The embedding is the head too, and one layer is applied twice.
tied = nn.ModuleDict({"embed": nn.Embedding(9, 6), "first": nn.Linear(6, 6), "lm_head": nn.Linear(6, 9, bias=False)})
tied["second"] = tied["first"]
tied["lm_head"].weight = tied["embed"].weight
save("tied", tied, torch.randint(9, (2, 5)), nn.Sequential(*(tied[k] for k in ("embed", "first", "second", "lm_head"))))
weights = {key: value.clone() for key, value in tied.state_dict().items()}
save_model(tied, f"{folder}/tied-once.safetensors")
save_file(
    {key: value for key, value in weights.items() if key.startswith(("second", "lm_head"))},
    f"{folder}/tied-later.safetensors",
)
save_file(weights | {"lm_head.weight": torch.zeros(9, 6)}, f"{folder}/tied-apart.safetensors")

block = nn.ModuleDict({"up": nn.Linear(768, 3072), "down": nn.Linear(3072, 768)})
save("block", block, torch.randn(2, 768) / 30, lambda x: block["down"](block["up"](x).tanh() / 100))

classifier = nn.ModuleDict({"fc": nn.Linear(3072, 2)})
save("classifier", classifier, torch.randn(2, 3, 32, 32) / 30, lambda x: classifier["fc"](x.flatten(1)))

print(load_file(sys.argv[2])["model/hidden.Weight"].tolist())
