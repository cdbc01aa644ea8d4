"""The use cases that every interface calls, one in each module. They take values, return data and print nothing."""
