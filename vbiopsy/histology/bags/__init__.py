"""Bags: the feature vectors of a slide's or a patient's tiles, with their feature space."""

from vbiopsy.histology.bags.bag import Bag, Origin, join_bags
from vbiopsy.histology.bags.files import read_bag, read_bag_header, write_bag

__all__ = ["Bag", "Origin", "join_bags", "read_bag", "read_bag_header", "write_bag"]
