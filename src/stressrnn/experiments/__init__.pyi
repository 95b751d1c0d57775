from .own import PerNetwork as PerNetwork
