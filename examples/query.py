"""Asking about a model from Python."""

from pathlib import Path

import infer

analysis = infer.analyze(Path(__file__).with_name("detector.onnxtxt"))

print(analysis.fact("boxes"))
for requirement in analysis.requirements:
    print(f"{requirement.condition}, because of {requirement.node}")
print(analysis.prove("boxes[2] % 4 == 0").verdict)
print(analysis.solve(nearest={"height": 700, "width": 497}).sizes)
