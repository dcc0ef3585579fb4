from . import radiomics as radiomics
from .core.errors import InputError as InputError
from .core.space import FeatureSpace as FeatureSpace
from .workflows.config import Config as Config
from .workflows.embed import embed as embed
from .workflows.survival import survival as survival
