"""The whole chain, as resumable stages."""
