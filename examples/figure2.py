"""Figure 2 of Yang, Voyles, Zhang and Nawrocki (2025): fractional descent on (x - 5)^2, at a learning rate of 0.02.

python examples/figure2.py
"""

from types import SimpleNamespace

import numpy as np
from matplotlib.figure import Figure

from spikesim.learning import Fractional

ALPHAS = (0.5, 0.8, 1.0, 1.2, 1.5, 1.9)
START = (0.0, 0.2)  # The paper gives none. This is 0 and one step of plain descent.


def descend(alpha, steps=300):
    """Equation 9, which takes the gradient at the point before."""
    optimiser, x = Fractional(alpha=alpha, epsilon=1e-5), list(START)
    state = SimpleNamespace(**optimiser.constants(), rate=0.02, previous=x[1] - x[0])
    while len(x) <= steps:
        x.append(x[-1] + optimiser.step(2 * (x[-2] - 5), state))
    return np.array(x)


figure = Figure((9, 3.2), layout="constrained")
path, error = figure.subplots(1, 2)
print("alpha  steps to within 0.5, 0.05   largest error in the last 50 steps")
for alpha in ALPHAS:
    x = descend(alpha)
    miss = abs(x - 5)
    firsts = [str(np.argmax(miss < bound)) if miss.min() < bound else "never" for bound in (0.5, 0.05)]
    print(f"{alpha:5}  {firsts[0]:>19} {firsts[1]:>5}   {miss[-50:].max():.1e}")
    path.plot(x[:121], label=f"alpha {alpha}", linewidth=1.2)
    error.semilogy(miss, linewidth=0.8)
path.set(xlabel="step", ylabel="x", ylim=(0, 7))
error.set(xlabel="step", ylabel="|x - 5|", ylim=(1e-6, 1e2))
figure.legend(loc="outside right upper", frameon=False)
figure.savefig("figure2.png", dpi=100)
