"""Plants faults in sound models and files, and counts those that tslint passes."""
