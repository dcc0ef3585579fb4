"""Attention-MIL models in Slideflow's layout, with a plain implementation to compare with."""

import json

import torch
from torch import nn


class PlainMil(nn.Module):
    def __init__(self, feature_dim, hidden, outputs, temperature=1.0, gate=0.0):
        super().__init__()
        narrow = (hidden + 1) // 2
        self.temperature, self.gate = temperature, gate
        self.encoder = nn.Sequential(nn.Linear(feature_dim, hidden), nn.ReLU())
        self.attention = nn.Sequential(nn.Linear(hidden, narrow), nn.Tanh(), nn.Linear(narrow, 1))
        self.head = nn.Sequential(nn.Flatten(), nn.BatchNorm1d(hidden), nn.Dropout(), nn.Linear(hidden, outputs))
        for tensor in (self.head[1].running_mean, self.head[1].running_var, *self.head[1].parameters()):
            tensor.data.uniform_(0.2, 1.5)
        self.eval().requires_grad_(False)

    def forward(self, bag):
        """One bag's outputs, before any softmax, and its attention."""
        hidden = self.encoder(torch.as_tensor(bag, dtype=torch.float32))
        raw = self.attention(hidden)[:, 0]
        if self.gate and len(raw) > 1:
            raw = torch.where(raw > raw.quantile(self.gate), raw, -torch.inf)
        attention = (raw / self.temperature).softmax(0)
        return self.head((attention @ hidden)[None])[0], attention


def write_mil(folder, feature_dim, *, hidden=6, classes=("N", "Y"), numbers=None, seed=0, bags=None, **options):
    """A classifier, or with `numbers` a regression. `options` are temperature and attention_gate."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        shape = feature_dim, hidden, len(numbers or classes)
        model = PlainMil(*shape, options.get("temperature", 1.0), options.get("attention_gate", 0.0))
    training = {"model": "Attention_MIL", "model_kwargs": {"z_dim": hidden, **options}}
    params = {
        "params": training | ({"loss": "mse"} if numbers else {}),
        "outcomes": numbers or "outcome",
        "outcome_labels": None if numbers else dict(enumerate(classes)),
        "bags_extractor": bags,
    }
    (folder / "models").mkdir(parents=True)
    (folder / "mil_params.json").write_text(json.dumps(params))
    torch.save(model.state_dict(), folder / "models" / "best_valid.pth")
    return model
