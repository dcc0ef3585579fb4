"""Virtual biopsy for research. Each name loads on first use, so importing the package is instant."""

import warnings

import lazy_loader

# timm and MONAI use it as they are imported, which is nothing that a user can act on.
warnings.filterwarnings("ignore", "`torch.jit.interface` is deprecated", FutureWarning)

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
